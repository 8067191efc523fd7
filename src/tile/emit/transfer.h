#pragma once

#include <functional>
#include <span>

#include "tile/emit/fragment.h"

namespace warpmat::tile {

/// An i64, and a power of two that is known to divide it.
struct Amount {
  Value value;
  int64_t multiple_of = 1;
};

/// Where a tile lies in memory. Distances count elements of the tile.
struct Window {
  Value base;
  Space space = Space::generic;
  /// The way from `base` to the first element, in parts: what stays the same while the innermost
  /// loop runs, what does not, and a constant. Added in this order, with a lane's own distance
  /// after the first, they leave one addition in the loop, and that is shared by neighbouring
  /// tiles.
  Value steady, moving;
  int64_t fixed = 0;
  int64_t moving_multiple = 1;  ///< a power of two that divides `moving`
  int64_t alignment_bits = 1;   ///< of the first element's address
  Amount row_step, col_step;
  Amount rows, cols;  ///< how much of the tile is there; null if all of it is
  Values uniform;     ///< what it is computed from, none of which may differ by lane
  /// For a swizzled buffer: an element's address, in place of the sum of the parts above. It must
  /// keep each aligned 16 bytes together.
  std::function<Value(Coordinates by_lane, Position fixed)> address;
};

/// Moves a tile with the widest accesses that the window's alignment allows, among which are the
/// `movers`: the target's instructions that load, store or transpose matrices. Where only
/// the run can tell that the window is aligned or holds the whole tile, it is tested then.
Fragment load(Emitter& out, const Distribution& distribution, const Window& window,
              std::span<const catalog::Form* const> movers);
void store(Emitter& out, const Fragment& fragment, const Window& window,
           std::span<const catalog::Form* const> movers);

// The parts of `load`, for loads that share their test.

struct AlignmentTest {
  Value condition;
  Window aligned;  ///< the window where that holds
  /// What to load either way. If that is not what is wanted, `transpose_words` makes it so.
  Distribution as_loaded;
};

/// Nothing if a test could not help, or if the window has an extent.
std::optional<AlignmentTest> alignment_test(Emitter& out, const Distribution& distribution,
                                            const Window& window,
                                            std::span<const catalog::Form* const> movers);
Fragment load_as_known(Emitter& out, const Distribution& distribution, const Window& window,
                       std::span<const catalog::Form* const> movers);
Values transpose_words(Emitter& out, llvm::ArrayRef<Value> words, Type result,
                       std::span<const catalog::Form* const> movers);

}  // namespace warpmat::tile
