#pragma once

#include <cstdint>

namespace llvm {
class Value;
}

namespace warpmat::ptx {

enum class Extension : uint8_t { none, sign, zero };

/// An index as `value`, extended, times `scale`, plus `offset`.
struct Term {
  const llvm::Value* value = nullptr;
  Extension extension = Extension::none;
  uint64_t scale = 0, offset = 0;
};

/// With the constants taken out of their indices, neighbouring accesses share one register.
Term split_index(const llvm::Value* index, uint64_t scale, unsigned pointer_bits);

}  // namespace warpmat::ptx
