#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "target/elem.h"

namespace warpmat::tile {

/// A tile's place in D = A * B + C. It decides which lane holds which element.
enum class Role : uint8_t { a, b, acc };

constexpr std::string_view name_of(Role role) {
  return role == Role::a ? "a" : role == Role::b ? "b" : "acc";
}

/// What a `!tile.matrix` type says.
struct Tile {
  /// Tiles live in registers, and the code for a product grows with the cube of this.
  static constexpr int longest_side = 256;

  int rows = 0, cols = 0;
  Elem element = Elem::f32;
  Role role = Role::acc;

  constexpr auto operator<=>(const Tile&) const = default;
};

/// The widest type in which some chip sums products of `a` and `b`, if any chip multiplies them.
std::optional<Elem> sum_type(Elem a, Elem b);

/// Whether a tile of `narrow` can stand in for an accumulator of `sum`, by rounding each result.
constexpr bool rounds_from(Elem narrow, Elem sum) {
  return sum == Elem::f32 && is_float(narrow) && bits(narrow) == 16;
}

}  // namespace warpmat::tile
