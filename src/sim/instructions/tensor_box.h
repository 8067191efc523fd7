#pragma once

#include <vector>

#include "sim/decode/instruction.h"
#include "sim/machine/tensor_map.h"

namespace warpmat::sim {

/// A stretch of shared memory, and the part of it that has a counterpart in other memory. The rest
/// lies outside a tensor: it is filled on the way in, and dropped on the way out.
struct Row {
  uint32_t from, to;
  uint64_t address;  ///< of the counterpart of `from`
};

/// What one lane's bulk copy covers.
struct Box {
  uint32_t start = 0;
  uint32_t row_bytes = 0, pitch = 0;  ///< in shared memory
  uint32_t swizzle_bytes = 0;
  Elem type = Elem::b8;
  TensorWalk walk;
  std::vector<Row> rows;

  uint32_t bytes() const { return rows.size() * pitch; }
  /// How many bytes of other memory stand for `bytes` of shared memory.
  uint32_t counterpart(uint32_t bytes) const {
    return walk.is_padded() ? bytes * walk.element_bits(type) / 8 : bytes;
  }
  /// Where the swizzle puts the chunk that would be at `offset`.
  uint32_t place(uint32_t offset) const {
    using enum TensorWalk::Atom;
    if (swizzle_bytes == 0) return offset;
    const uint32_t piece = walk.atom == b16 ? 16 : walk.atom == b64 ? 64 : 32;
    const uint32_t address = start + offset;
    return (address ^ ((address >> 7) * piece & (swizzle_bytes - 1))) - start;
  }
};

/// The operands of a tensor copy that say which elements it moves.
class TensorAccess {
 public:
  /// `tensor` is the operand with the map. That of the offsets, if any, is `next`, which moves on.
  TensorAccess(Instruction& in, const Operand& tensor, bool is_load, size_t& next);

  /// `start` is the box's address in the cluster's shared memory.
  Box box(Warp& warp, int lane, uint32_t start) const;

 private:
  Address map_;
  std::vector<Slot> coordinates_, offsets_;
  size_t rank_;
  TensorWalk::Mode mode_ = TensorWalk::Mode::tiled;
  bool is_load_;
  bool by_rows_;  ///< .gather4 and .scatter4: the coordinates are a column and four rows
};

}  // namespace warpmat::sim
