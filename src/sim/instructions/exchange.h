#pragma once

#include <functional>

#include "sim/decode/instruction.h"

namespace warpmat::sim {

/// An instruction at which the lanes that a mask names meet and trade values. They may come from
/// different places in the code, as long as each executes the same opcode.
struct Exchange {
  /// The operands and results of every lane that has come.
  struct Values {
    std::array<uint32_t, most_lanes> members;
    std::array<uint64_t, most_lanes> a;
    std::array<uint32_t, most_lanes> b, c, result, predicate;
  };

  std::string_view opcode;
  /// `members` is unset where the whole warp meets.
  std::optional<Slot> members, a, b, c, result, predicate;
  std::function<void(Warp&, Mask lanes, Values&)> trade;

  void operator()(Warp& warp) const;
};

}  // namespace warpmat::sim
