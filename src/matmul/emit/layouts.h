#pragma once

#include "matmul/emit/builder.h"

// Ways to hold a tile that no instruction prescribes.
namespace warpmat::matmul {

using catalog::Dim;

constexpr catalog::Digit digit(Dim dim, int count, int step = 1) {
  return {dim, static_cast<int16_t>(count), static_cast<int16_t>(step)};
}

/// The dimension along which elements follow each other in memory, and the other one.
constexpr Dim along(Major major) { return major == Major::row ? Dim::col : Dim::row; }
constexpr Dim across(Major major) { return major == Major::row ? Dim::row : Dim::col; }

/// Pieces that are as large as these digits reach.
Distribution distribution_of(const tile::Tile& tile, const catalog::Digits& lane,
                             const catalog::Digits& slot);

/// Each lane has `run` elements that follow each other in memory, and its neighbour the next.
Distribution in_runs(const tile::Tile& tile, Major major, int run, int lanes);

/// The pieces that make up a part of a tile.
Fragment part_of(const Fragment& whole, Position origin, Position size);

Fragment zeros(Builder& out, const Distribution& distribution);

/// Word by word, which for sums is element by element.
Values added(Builder& out, const Values& left, const Values& right);

}  // namespace warpmat::matmul
