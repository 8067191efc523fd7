#include "sim/instructions/float_steps.h"

#include "sim/decode/instruction.h"

namespace warpmat::sim {

Slot unpacked(Builder& build, Slot value, Type type, int index) {
  if (type.elem == Elem::f64 || type == Elem::f32) return value;
  // Six-bit numbers take a byte each.
  const int shift = index * static_cast<int>(std::bit_ceil<unsigned>(bits(type.elem)));
  if (type.elem == Elem::f32) return build.shift_down(value, shift);
  if (type.elem == Elem::bf16)
    return build.map([=](uint32_t a) { return a >> shift << 16; }, value);
  return build.map(
      [=, format = Format(type.elem)](uint32_t a) { return format.decode(a >> shift); }, value);
}

Slot narrowed(Builder& build, Slot value, Elem type, Narrowing how) {
  if (one_of(type, Elem::f32, Elem::f64)) return value;
  return build.map([=, format = Format(type)](float a) { return format.encode(a, how); }, value);
}

Slot flushed(Builder& build, Slot value, Type type) {
  return with_unsigned(value.is_wide, [&]<class T>(T) {
    const int width = bits(type.elem);
    const T fraction = (T{1} << info(type.elem).fraction_bits) - 1;
    const T exponent = (T{1} << (width - 1)) - 1 - fraction;
    const int second = type.count > 1 ? width : 0;
    const auto flush = [=](T a) {
      const auto cleared = [&](int shift) {
        return (a >> shift & exponent) == 0 ? fraction << shift : 0;
      };
      return a & ~cleared(0) & ~cleared(second);
    };
    return build.map(flush, value);
  });
}

Slot saturated(Builder& build, Slot value) {
  return with_float(value.is_wide, [&]<class T>(T) {
    return build.map([](T a) { return a > 0 ? std::min(a, T{1}) : T{0}; }, value);
  });
}

Slot rectified(Builder& build, Slot value) {
  return build.map([](float a) { return a <= 0 ? 0.0F : a; }, value);
}

void emit_host_rounding(Builder& build, Rounding rounding) {
  build.emit([rounding](Warp&) { set_host_rounding(rounding); });
}

}  // namespace warpmat::sim
