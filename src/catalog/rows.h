#pragma once

#include <cstdint>
#include <span>

#include "catalog/form.h"

// The tables that the build expands from the families. They are constant data, so a program pays
// only for the pages that it reads.
namespace warpmat::catalog::rows {

struct IndexEntry {
  uint64_t hash;
  uint32_t form;

  constexpr auto operator<=>(const IndexEntry&) const = default;
};

/// Which variant of which family a row is, as indices into `Families::all` and into each axis.
struct Origin {
  uint8_t family;
  Few<uint8_t, 14> choice;
};

extern const std::span<const Form> forms;
extern const std::span<const Origin> origins;                ///< one for each form
extern const std::span<const IndexEntry> by_canonical_name;  ///< sorted
extern const std::span<const IndexEntry> by_intrinsic;       ///< sorted

}  // namespace warpmat::catalog::rows
