#pragma once

#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "sim/machine/warp.h"

// Applies a function of numbers to every lane. Its signature says how the rows are read.
namespace warpmat::sim {

template <class T>
using Stored = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
[[gnu::always_inline]] inline T from_stored(Stored<T> bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
[[gnu::always_inline]] inline Stored<T> to_stored(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Stored<T>>(value);
  } else {
    return static_cast<Stored<T>>(value);
  }
}

/// Vector units test and set a lane's bit faster through a table than with a shift.
inline constexpr auto bit_of_lane = [] {
  std::array<uint32_t, 32> table{};
  for (int lane = 0; lane < 32; ++lane) table[lane] = 1U << lane;
  return table;
}();

/// The lanes in which a predicate holds.
[[gnu::always_inline]] inline Mask mask_of(const uint32_t* predicate, int lanes) {
  Mask mask = 0;
#pragma GCC unroll 1
  for (int first = 0; first < lanes; first += 32) {
    uint32_t half = 0;
#pragma omp simd reduction(| : half)
    for (int lane = 0; lane < 32; ++lane) half |= -predicate[first + lane] & bit_of_lane[lane];
    mask |= Mask{half} << first;
  }
  return mask;
}

template <class Function, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Arguments>
struct Lanewise<Function, Result (Function::*)(Arguments...) const> {
  static constexpr bool has_wide_result = sizeof(Result) == 8;

  Function function;
  std::array<Slot, sizeof...(Arguments)> sources;
  Slot result;

  /// Computes every lane and keeps the active ones, so `function` must be safe for any bits.
  [[gnu::always_inline]] static void in_vectors(Warp& warp, const void* state) {
    const Lanewise self = *static_cast<const Lanewise*>(state);
    self.all_lanes(warp, std::index_sequence_for<Arguments...>());
  }

  static void one_by_one(Warp& warp, const void* state) {
    static_cast<const Lanewise*>(state)->active_lanes(warp,
                                                      std::index_sequence_for<Arguments...>());
  }

 private:
  template <size_t... i>
  [[gnu::always_inline]] void all_lanes(Warp& warp, std::index_sequence<i...>) const {
    blend(warp.active, warp.row<Stored<Result>>(result), warp.row<Stored<Arguments>>(sources[i])...,
          warp.lanes);
  }

  [[gnu::always_inline]] void blend(Mask active, Stored<Result>* out,
                                    const Stored<Arguments>*... in, int lanes) const {
#pragma GCC unroll 1
    for (; lanes > 0; lanes -= 32, active >>= 32, out += 32, ((in += 32), ...)) {
      const auto mask = static_cast<uint32_t>(active);
#pragma omp simd
      for (int lane = 0; lane < 32; ++lane) {
        const auto value = to_stored<Result>(function(from_stored<Arguments>(in[lane])...));
        const Stored<Result> keep = (mask & bit_of_lane[lane]) != 0 ? 0 : ~Stored<Result>{0};
        out[lane] = (out[lane] & keep) | (value & ~keep);
      }
    }
  }

  template <size_t... i>
  void active_lanes(Warp& warp, std::index_sequence<i...>) const {
    for (const int lane : LanesOf{warp.active}) {
      warp.row<Stored<Result>>(result)[lane] = to_stored<Result>(
          function(from_stored<Arguments>(warp.row<Stored<Arguments>>(sources[i])[lane])...));
    }
  }
};

}  // namespace warpmat::sim
