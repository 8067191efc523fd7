#pragma once

#include <cstdint>

namespace warpmat::sim {

enum class Toward : uint8_t { nearest, zero, below };

/// Rounds each of a vector to a multiple of `unit`, a power of two.
template <Toward direction, class Doubles>
[[gnu::always_inline]] inline Doubles on_grid(Doubles value, Doubles unit) {
  const Doubles large = unit * 0x1.8p52, nearest = (value + large) - large;
  if (direction == Toward::nearest) return nearest;
  const Doubles below = nearest > value ? nearest - unit : nearest;
  return direction == Toward::zero ? (below < value && value < 0 ? below + unit : below) : below;
}

}  // namespace warpmat::sim
