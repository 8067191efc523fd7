#pragma once

#include <optional>
#include <string>

#include "catalog/query.h"
#include "matmul/plan/schedule.h"
#include "target/target.h"

namespace warpmat::matmul {

/// A line of a tile that TMA moves, in bytes: the widest swizzle.
inline constexpr int tma_line = 128;

/// What a chip offers for the types of a product, as the catalogue tells it.
class Unit {
 public:
  /// Throws an `Error` that names the chips which could, if the target cannot multiply the types.
  /// `only` is the family to use, or empty.
  Unit(const Problem& problem, const Target& chosen, std::string_view only, bool allows_tf32);

  Target target;
  std::string_view family;
  catalog::ProductTypes types;
  /// The best product in a warp's registers. Null where plain multiply-adds must do.
  const catalog::Form* in_registers = nullptr;
  bool has_ldmatrix = false;

  bool is_nvidia() const { return vendor_of(target.chip) == Vendor::nvidia; }
  bool is_opaque() const;

  /// wgmma or tcgen05.mma, for a tile of this width. Null if the chip has neither for the types.
  const catalog::Form* from_shared(int n) const;

  /// Whether the form keeps fewer bits of a running sum than f32 has. Then each stage starts from
  /// zero, and is added to the rest in f32.
  bool loses_bits(const catalog::Form& form) const;

  /// Whether ptxas multiplies the 8-bit floats as f16, which takes many more registers.
  bool widens_factors() const;

  // How the staged schedule holds a factor in shared memory.

  /// Whether its lines must be made to run along k, since no load could turn them.
  bool turns(const View& factor) const;
  Major staged_major(const View& factor) const {
    return (factor.major() == Major::row) != turns(factor) ? Major::row : Major::col;
  }
  /// Bytes between its lines. With none, it is swizzled.
  int padding(const View& factor) const;
  /// Whether cp.async can copy both factors. If not, they pass through registers.
  bool copies_asynchronously(const Problem& problem) const;

 private:
  std::vector<const catalog::Form*> from_shared_;
};

/// Why TMA cannot move a matrix that is called `name`, if it cannot.
std::optional<std::string> why_no_tensor_map(const Problem& problem, const View& view,
                                             std::string_view name);

/// Whether the results of a schedule that is not staged leave through shared memory and TMA.
bool stores_by_tma(const Problem& problem, const Schedule& schedule);

}  // namespace warpmat::matmul
