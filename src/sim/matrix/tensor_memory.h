#pragma once

#include "sim/matrix/operands.h"

namespace warpmat::sim {

/// A place in a block's tensor memory.
struct TensorAddress {
  uint32_t lane, column;

  /// The top two bits are no part of the lane: CUTLASS leaves the byte of a scale factor there.
  static TensorAddress of(uint64_t word) {
    return {static_cast<uint32_t>(word >> 16 & 0x3fff), static_cast<uint32_t>(word & 0xffff)};
  }
};

/// The cell at `at`, after checking that all of `lanes` by `columns` from there are allocated.
/// The next column is `TensorMemory::lanes` cells on.
uint32_t* tensor_cells(const Warp& warp, Block& block, TensorAddress at, uint32_t lanes,
                       uint32_t columns);

/// Notes that the tensor core writes these columns, which nobody may load before a commit says so.
void mark_written(Warp& warp, Block& block, uint32_t first_column, uint32_t columns);

/// The blocks that an instruction of this .cta_group works on.
std::span<Block> blocks_of_group(const Warp& warp, int cta_group);

/// Moves each row of a matrix in tensor memory to the lane before it, within each 32 lanes.
void shift_rows(Warp& warp, Block& block, TensorAddress at);
/// Tells the user that this is a guess.
void note_assumed_shift(MatrixInstruction& matrix);

void decode_tensor_transfer(MatrixInstruction& matrix);
void decode_tensor_copy(MatrixInstruction& matrix);
void decode_tensor_shift(MatrixInstruction& matrix);
void decode_tensor_product(MatrixInstruction& matrix);

}  // namespace warpmat::sim
