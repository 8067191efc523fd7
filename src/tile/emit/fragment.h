#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "tile/emit/emitter.h"
#include "tile/plan/distribution.h"

namespace warpmat::tile {

/// A lane's share of a tile.
struct Fragment {
  Distribution distribution;
  Values words;

  llvm::ArrayRef<Value> piece(int index) const {
    const int count = distribution.words_per_piece();
    return llvm::ArrayRef(words).slice(index * count, count);
  }
};

Type word_type(const Types& types, const Distribution& distribution);

/// The element in each slot, as `Types::scalar` types it.
Values unpack(Emitter& out, const Fragment& fragment);
Fragment pack(Emitter& out, const Distribution& distribution, const Values& elements);
Fragment splat(Emitter& out, const Distribution& distribution, Value element);

using NamedOperands = std::initializer_list<std::pair<std::string_view, llvm::ArrayRef<Value>>>;

/// Runs an instruction of the catalogue, and returns its result as words of type `word`. Matrices
/// are given as words too. The operands that are left out are zero, or their first legal value.
Values execute(Emitter& out, const catalog::Form& form, NamedOperands operands, Type word = {});

/// What `digits` make of `number` along a dimension.
Value offset_along(Emitter& out, const catalog::Digits& digits, catalog::Dim dim, Value number);

/// A row and a column, each an i32.
struct Coordinates {
  Value row, col;
};

/// Where an element lies in its tile: a part that differs by lane, and one that does not.
struct Site {
  Coordinates by_lane;
  Position fixed;
  Position reach;  ///< the most that `by_lane` can be

  Coordinates coordinates(Emitter& out) const;
  /// Whether it is outside the tile in every lane.
  bool is_padding(const Tile& tile) const {
    return fixed.row >= tile.rows || fixed.col >= tile.cols;
  }
  /// Whether it is before `limits`, or null if it always is. A null limit is no limit.
  Value is_within(Emitter& out, Coordinates limits) const;
};

/// The site of each of a lane's slots.
std::vector<Site> sites(Emitter& out, const Distribution& distribution);

inline Coordinates size_of(Emitter& out, const Tile& tile) {
  return {out.i32(tile.rows), out.i32(tile.cols)};
}

}  // namespace warpmat::tile
