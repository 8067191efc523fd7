#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>

#include "target/elem.h"

// Conversions between f32 and the narrower formats, without branches so that they vectorise.
namespace warpmat::sim {

inline constexpr uint32_t f32_sign = 0x8000'0000, f32_infinity = 0x7f80'0000;
/// The one NaN that NVIDIA's arithmetic gives.
inline constexpr uint32_t f32_nan = 0x7fff'ffff;

[[gnu::always_inline]] inline float as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
[[gnu::always_inline]] constexpr uint32_t as_bits(float value) {
  return std::bit_cast<uint32_t>(value);
}

/// 2^exponent, for an exponent that a normal double has.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

inline void set_host_rounding(Rounding rounding) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(modes[static_cast<int>(rounding)]);
}

/// Rounds to odd, after which a second rounding to a narrower format is as good as the only one.
[[gnu::always_inline]] inline float narrowed_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t toward_zero = as_bits(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return as_float(toward_zero | (nearest < value || nearest > value ? 1 : 0));
}

/// The same for a sum.
[[gnu::always_inline]] inline double sum_to_odd(double a, double b) {
  const double sum = a + b, from_b = sum - a;
  const double error = (a - (sum - from_b)) + (b - from_b);
  const bool is_inexact = error < 0 || error > 0;
  const uint64_t toward_zero =
      std::bit_cast<uint64_t>(sum) - (is_inexact && (error < 0) != (sum < 0) ? 1 : 0);
  return std::bit_cast<double>(toward_zero | (is_inexact ? 1 : 0));
}

/// What a conversion does with a value that the format cannot hold.
struct Narrowing {
  Rounding rounding = Rounding::rn;
  bool ties_away = false;  ///< with `rn`
  bool finite = false;     ///< too large a value becomes the largest finite one
};

/// A floating-point format of up to 32 bits. Bits above the format's own are ignored.
class Format {
 public:
  constexpr explicit Format(Elem type) {
    const ElemInfo& facts = info(type);
    fraction_bits = facts.fraction_bits;
    padding = type == Elem::tf32 ? 13 : 0;
    min_exponent = (fraction_bits > 0 ? 1 : 0) - facts.bias;
    magnitude_mask = (1U << (facts.exponent_bits + fraction_bits)) - 1;
    sign_bit = facts.has_sign ? magnitude_mask + 1 : 0;
    rebias = static_cast<float>(power_of_two(127 - facts.bias));
    least_ = fraction_bits == 0 ? as_bits(static_cast<float>(power_of_two(-facts.bias))) : 0;
    const bool is_ieee = facts.specials == Specials::ieee;
    infinity_ = is_ieee ? magnitude_mask >> fraction_bits << fraction_bits : ~0U;
    largest = is_ieee ? infinity_ - 1 : magnitude_mask - (facts.specials == Specials::nan_all_ones);
    lone_nan_ = facts.specials == Specials::nan_negative_zero ? sign_bit : ~0U;
  }

  [[gnu::always_inline]] float decode(uint32_t bits) const {
    bits = bits >> padding & (sign_bit | magnitude_mask);
    const uint32_t magnitude = bits & magnitude_mask;
    uint32_t value =
        std::max(as_bits(as_float(magnitude << (23 - fraction_bits)) * rebias), least_);
    value = magnitude == infinity_ ? f32_infinity : value;
    value |= (bits & sign_bit) != 0 ? f32_sign : 0;
    const bool is_nan = (magnitude > largest && magnitude != infinity_) || bits == lone_nan_;
    return as_float(is_nan ? f32_nan : value);
  }

  /// For formats that have a sign and are narrower than f32.
  [[gnu::always_inline]] uint32_t encode(float value, Narrowing how = {}) const {
    const uint32_t bits = as_bits(value) & ~f32_sign;
    const bool is_negative = as_bits(value) != bits;
    const int exponent = std::max(static_cast<int>(bits >> 23), 1);
    const uint32_t significand = bits - ((exponent - 1) << 23);
    const int above_least = exponent - 127 - min_exponent;
    const int dropped = std::min(23 - fraction_bits + std::max(-above_least, 0), 26);

    const bool is_nearest = how.rounding == Rounding::rn;
    const bool is_outward = how.rounding == (is_negative ? Rounding::rm : Rounding::rp);
    const uint32_t tie = how.ties_away ? 1 : significand >> dropped & 1;
    const uint32_t all = (1U << dropped) - 1;
    const uint32_t increment = is_nearest ? all / 2 + tie : is_outward ? all : 0;
    uint32_t magnitude =
        (std::max(above_least, 0) << fraction_bits) + ((significand + increment) >> dropped);

    const bool overflows = (is_nearest || is_outward || bits == f32_infinity) && !how.finite;
    magnitude = magnitude > largest ? largest + (overflows ? 1 : 0) : magnitude;
    return (bits > f32_infinity ? magnitude_mask : magnitude | (is_negative ? sign_bit : 0))
           << padding;
  }

  int min_exponent;  ///< of a normal number
  int fraction_bits;
  int padding;  ///< the unused bits below a tf32
  uint32_t sign_bit, magnitude_mask, largest;
  float rebias;  ///< from its exponent, in an f32's place, to its value

 private:
  uint32_t infinity_, lone_nan_;
  uint32_t least_;  ///< ue8m0 has no zero
};

inline uint64_t float_bits(double value, Elem type) {
  if (type == Elem::f64) return std::bit_cast<uint64_t>(value);
  if (bits(type) == 32) return as_bits(static_cast<float>(value));
  return Format(type).encode(narrowed_to_odd(value));
}

}  // namespace warpmat::sim
