#pragma once

#include <bit>
#include <cstdint>

namespace warpmat::sim {

/// A bit for each lane.
using Mask = uint64_t;
inline constexpr int most_lanes = 64;

/// The lanes of a mask, lowest first: `for (int lane : LanesOf{mask})`.
struct LanesOf {
  Mask rest;

  LanesOf begin() const { return *this; }
  static LanesOf end() { return {0}; }
  int operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesOf&) const = default;
};

constexpr Mask lane_bit(int lane) { return Mask{1} << lane; }
constexpr bool has_lane(Mask mask, int lane) { return (mask >> lane & 1) != 0; }
constexpr Mask first_lanes(int count) { return count >= 64 ? ~Mask{0} : lane_bit(count) - 1; }

/// Calls `visit(lane)` in any order, in a loop that vectorises if the lanes are a whole warp.
template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(Mask lanes, Visit visit) {
  if (lanes == first_lanes(32)) {
#pragma omp simd
    for (int lane = 0; lane < 32; ++lane) visit(lane);
  } else {
    for (const int lane : LanesOf{lanes}) visit(lane);
  }
}

}  // namespace warpmat::sim
