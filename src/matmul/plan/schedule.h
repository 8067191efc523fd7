#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "matmul/problem.h"

namespace warpmat::matmul {

enum class Kind : uint8_t {
  staged,   ///< every warp copies into a ring of shared buffers, and multiplies in its registers
  wgmma,    ///< one warp copies by TMA, and warpgroups multiply from shared memory
  tcgen05,  ///< the same, but one thread multiplies into tensor memory, which four warps empty
};

constexpr std::string_view name_of(Kind kind) {
  return kind == Kind::staged ? "staged" : kind == Kind::wgmma ? "wgmma" : "tcgen05";
}

/// How a product is cut up. In what a user asks for, 0 leaves the choice to the cost model.
struct Schedule {
  std::optional<Kind> kind;
  int m = 0, n = 0, k = 0;       ///< the tile of a block, and the depth of one stage
  int warps_m = 0, warps_n = 0;  ///< how the warps of a staged block share its tile
  int stages = 0;
  int splits = 0;      ///< parts of k, whose sums a second kernel adds in a fixed order
  int cluster = 0;     ///< blocks, one above the other, that share their copies of B
  int processors = 0;  ///< of the card

  int side(Axis axis) const { return axis == Axis::m ? m : axis == Axis::n ? n : k; }
  int warps() const { return warps_m * warps_n; }
};

/// "wgmma,tile=128x256x64,stages=4,split=1,cluster=2,processors=132"
std::string name_of(const Schedule& schedule);

/// The reverse, with any of the parts left out.
Schedule parse_schedule(std::string_view text);

}  // namespace warpmat::matmul
