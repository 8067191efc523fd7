#pragma once

#include "sim/arithmetic/formats.h"
#include "sim/decode/builder.h"

// The steps that floating-point instructions share. Narrower numbers are computed as f32.
namespace warpmat::sim {

constexpr bool is_half(Elem type) { return type == Elem::f16 || type == Elem::bf16; }

template <class T>
[[gnu::always_inline]] inline T with_canonical_nan(T value) {
  if constexpr (sizeof(T) == 4) return std::isnan(value) ? as_float(f32_nan) : value;
  return value;
}

/// PTX's min or max, for which -0 is below +0, and a NaN loses unless `nan_wins`.
template <class T>
[[gnu::always_inline]] inline T float_extreme(T a, T b, bool is_max, bool nan_wins) {
  const bool a_is_lower = a < b || (a == b && std::signbit(a));
  const T chosen = a_is_lower == is_max ? b : a;
  return with_canonical_nan(std::isnan(a)   ? (nan_wins ? a : b)
                            : std::isnan(b) ? (nan_wins ? b : a)
                                            : chosen);
}

/// Number `index` of a register of `type`, as an f32, or as the f64 that it is.
Slot unpacked(Builder& build, Slot value, Type type, int index = 0);
/// An f32 in a format that may be narrower.
Slot narrowed(Builder& build, Slot value, Elem type, Narrowing how = {});
/// Zero in place of a subnormal number. `value` is in its own format.
Slot flushed(Builder& build, Slot value, Type type);
/// Clamped to [0, 1], with 0 for NaN.
Slot saturated(Builder& build, Slot value);
/// Zero in place of a negative f32.
Slot rectified(Builder& build, Slot value);

void emit_host_rounding(Builder& build, Rounding rounding);

/// The steps that `compute` emits, with the host's arithmetic rounding as `rounding` says.
template <class Compute>
Slot rounded(Builder& build, Rounding rounding, Compute compute) {
  if (rounding == Rounding::rn) return compute();
  emit_host_rounding(build, rounding);
  const Slot result = compute();
  emit_host_rounding(build, Rounding::rn);
  return result;
}

}  // namespace warpmat::sim
