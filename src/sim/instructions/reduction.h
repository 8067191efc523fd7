#pragma once

#include "sim/decode/instruction.h"

namespace warpmat::sim {

/// How atom, red and their like combine an operand with what is in memory.
struct Reduction {
  enum class Kind : uint8_t { add, min, max, bit_and, bit_or, bit_xor, inc, dec, exch, cas };

  Kind kind = Kind::add;
  Type type;
  bool nan_wins = false;  ///< in the min or max of floats

  /// Takes the operation's qualifier. The type is left to the caller.
  static Kind take_kind(Instruction& in);

  /// `c` is the second operand of cas. An f32 addition in global memory `flushes` subnormals.
  uint64_t apply(uint64_t old, uint64_t b, uint64_t c = 0, bool flushes = false) const;
  void update(std::byte* place, uint64_t b, bool flushes) const;
};

}  // namespace warpmat::sim
