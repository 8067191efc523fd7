#pragma once

#include "matmul/emit/builder.h"
#include "tile/emit/transfer.h"

namespace warpmat::matmul {

/// A tile in shared memory. Unless its lines are padded, their pieces of 16 bytes are
/// swizzled, so that a column of them spreads over all the banks. For lines of 128 bytes that is
/// the pattern of TMA.
struct SharedTile {
  Elem element;
  Major major;
  int pitch;        ///< in bytes
  int padding = 0;  ///< the part of that which is not used
  int start = 0;    ///< in bytes, from the start of its buffer

  /// The bytes to an element, as a part that varies and a constant. No bit may be set both in a
  /// coordinate of `varying` and in that of `fixed`.
  std::pair<Int, int> offset(Builder& out, tile::Coordinates varying, Position fixed) const;

  /// How `lanes` copy `tile` into it, each `run` elements at once, and meet in no bank.
  Distribution filled_by(const tile::Tile& tile, int run, int lanes) const;

  /// The part from `origin` + `fixed` on, in the buffer that is `buffer` bytes into shared memory.
  tile::Window window(Builder& out, Int buffer, tile::Coordinates origin,
                      Position fixed = {}) const;
};

}  // namespace warpmat::matmul
