#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/nvvm/family.h"
#include "target/availability.h"

// LLVM's NVVM intrinsics, other than those of the matrix families.
namespace warpmat::catalog::nvvm {

struct Intrinsic {
  const Family* family;
  std::string ptx;  ///< that of the family, with each `$` filled in
};

/// Takes a name without overload suffixes, such as "llvm.nvvm.shfl.sync.up.f32".
std::optional<Intrinsic> find(std::string_view name);

/// All that a target must have for an opcode with its qualifiers, or for a special register.
std::vector<const Availability*> needs_of(std::string_view word);

}  // namespace warpmat::catalog::nvvm
