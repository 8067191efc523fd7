#pragma once

#include "matmul/emit/builder.h"
#include "tile/emit/transfer.h"

namespace warpmat::matmul {

/// A tile in shared memory. Where its lines are a power of two apart, their pieces of 16 bytes are
/// swizzled, so that a column of them spreads over all the banks. For lines of 128 bytes that is
/// the pattern of TMA.
struct SharedTile {
  Elem element;
  Major major;
  int pitch;      ///< in bytes
  int start = 0;  ///< likewise, from the start of its buffer

  /// The bytes to an element, as a part that varies and a constant. No bit may be set both in a
  /// coordinate of `varying` and in that of `fixed`.
  std::pair<Int, int> offset(Builder& out, tile::Coordinates varying, Position fixed) const;

  /// The part from `origin` + `fixed` on, in the buffer that is `buffer` bytes into shared memory.
  tile::Window window(Builder& out, Int buffer, tile::Coordinates origin,
                      Position fixed = {}) const;
};

}  // namespace warpmat::matmul
