#pragma once

#include "matmul/emit/builder.h"
#include "tile/emit/transfer.h"

namespace warpmat::matmul {

/// Where a tile starts along each axis, and whether it can stick out of the matrices there.
struct Place {
  ByAxis<Int> at;
  ByAxis<bool> is_ragged{};

  Place moved(Axis axis, const auto& distance) const {
    Place place = *this;
    place.at[axis] = at[axis] + distance;
    return place;
  }
};

/// A tile of the result, and the steps along k that go into it.
struct Work {
  Place place;               ///< with k at 0
  Int first_step, end_step;  ///< at least one, which is of zeros if k is 0
};

/// Numbers the tiles so that those which run at the same time share their factors in the L2 cache.
class Tiling {
 public:
  /// `depth` is that of a step.
  Tiling(Builder& out, const Problem& problem, const KernelLaunch& launch, int depth);

  Int count() const { return down_ * across_ * batches_ * splits_; }
  Work work(Int index) const;

 private:
  Builder& out_;
  int rows_, cols_, splits_;
  Int down_, across_, batches_, steps_;
  ByAxis<bool> is_ragged_{};
};

/// Elements from a view's pointer to a place, as an i64.
Int distance_to(Builder& out, const View& view, const Place& place);

/// How much of the matrices is left along an axis, as an i32. Null where any tile fits.
Int room_at(Builder& out, const Problem& problem, const Place& place, Axis axis);

/// A tile of a view. Whatever `depth` adds to the place along k may change within a loop.
tile::Window window_at(Builder& out, const Problem& problem, const View& view, const Place& place,
                       const tile::Tile& tile, Int depth = {});

}  // namespace warpmat::matmul
