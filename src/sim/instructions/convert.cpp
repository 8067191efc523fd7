// cvt.
#include "sim/instructions/float_steps.h"
#include "sim/instructions/instructions.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

struct Range {
  __int128_t lowest, highest;
};

Range range_of(int bits, bool has_sign) {
  const __int128_t count = __int128_t{1} << bits;
  return has_sign ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Slot between_integers(Instruction& in, Type to, Type from) {
  Builder& build = in.build;
  const Slot value = in.source(1, from);
  if (!in.take("sat")) {
    const int kept = to.bits() > from.bits() ? from.bits() : is_wide(to) ? 64 : 32;
    return build.resize(value, kept, is_signed(from), is_wide(to));
  }
  const auto clamp = [range = range_of(to.bits(), is_signed(to)),
                      has_sign = is_signed(from)](uint64_t a) {
    const __int128_t exact = has_sign ? __int128_t{static_cast<int64_t>(a)} : __int128_t{a};
    return static_cast<uint64_t>(std::clamp(exact, range.lowest, range.highest));
  };
  const Slot clamped =
      build.map_each(clamp, build.resize(value, from.bits(), is_signed(from), true));
  return build.resize(clamped, 64, false, is_wide(to));
}

/// An f64 or an f32; for a narrower `to`, one that is still to be rounded.
Slot from_integer(Instruction& in, Type to, Type from, Rounding rounding) {
  const Slot value = in.extended(1, from);
  return with_integer(from, [&]<class T>(T) {
    if (is_half(to.elem)) {
      const auto to_odd = [](T a) {
        return narrowed_to_odd(sum_to_odd(static_cast<double>(a >> 16) * 65536, a & 0xffff));
      };
      return in.build.map_each(to_odd, value);
    }
    // A compiler may convert an unsigned integer in a way that gives -0 when rounding down.
    return rounded(in.build, rounding, [&] {
      return with_float(to == f64, [&]<class Float>(Float) {
        return in.build.map([](T a) { return a == 0 ? Float{0} : static_cast<Float>(a); }, value);
      });
    });
  });
}

Slot to_integral(Builder& build, Slot value, std::string_view rounding) {
  return with_float(value.is_wide, [&]<class T>(T) {
    const auto round = [mode = rounding[1]](T a) {
      return with_canonical_nan(mode == 'n'   ? std::nearbyint(a)
                                : mode == 'z' ? std::trunc(a)
                                : mode == 'm' ? std::floor(a)
                                              : std::ceil(a));
    };
    return build.map(round, value);
  });
}

/// Of a float that has no fraction.
Slot to_integer(Builder& build, Slot value, Type to) {
  const Range range = range_of(to.bits(), is_signed(to));
  const auto lowest = static_cast<int64_t>(range.lowest);
  const auto highest = static_cast<uint64_t>(range.highest);
  const uint64_t of_nan = value.is_wide || is_wide(to) ? uint64_t{1} << (to.bits() - 1) : 0;
  const Slot wide = with_float(value.is_wide, [&]<class T>(T) {
    const auto convert = [=, limit = static_cast<T>(range.highest + 1)](T a) -> uint64_t {
      if (std::isnan(a)) return of_nan;
      if (a >= limit) return highest;
      return a >= 0 ? static_cast<uint64_t>(a)
                    : static_cast<int64_t>(std::max(a, static_cast<T>(lowest)));
    };
    return build.map_each(convert, value);
  });
  return build.resize(wide, 64, false, is_wide(to));
}

Slot to_ue8m0(Builder& build, Slot value, Narrowing how) {
  const auto encode = [how](float a) {
    if (std::isnan(a)) return 0xffU;
    const uint32_t bits = as_bits(a) & ~f32_sign;
    const bool rounds_up = how.rounding == Rounding::rp && bits % (1 << 23) != 0 && bits > 1 << 22;
    return std::min((bits >> 23) + (rounds_up ? 1 : 0), how.finite ? 0xfeU : 0xffU);
  };
  return build.map_each(encode, value);
}

/// The 16 of the random bits that go to number `index`. Of four numbers, each pair shares its bits,
/// and the upper one takes them in reverse.
uint32_t share_of(uint32_t random, Type to, int index) {
  if (to.count == 2) return random >> 16 * index & 0xffff;
  const uint32_t bytes = random >> 8 * (index / 2);
  const uint32_t shared = to.elem == e2m1 ? (bytes >> 8 & 0xff00) | (bytes & 0xff)
                                          : random >> 16 * (index / 2) & 0xffff;
  uint32_t reversed = 0;
  for (const int bit : LanesOf{shared}) reversed |= 0x8000U >> bit;
  return index % 2 == 1 ? reversed : shared;
}

/// Adds random bits below the last that `to` keeps, and drops all that is below it.
Slot rounded_by_chance(Builder& build, Slot value, Type to, int index, Slot random) {
  const auto round = [=, format = Format(to.elem)](float a, uint32_t all) {
    if (!std::isfinite(a) || a == 0) return a;
    const uint32_t bits = share_of(all, to, index);
    const int dropped = std::min(23 - format.fraction_bits, 16);
    const double unit =
        power_of_two(std::max(std::ilogb(a), format.min_exponent) - format.fraction_bits);
    const double units =
        std::floor(std::abs(a) / unit + bits % (1U << dropped) * power_of_two(-dropped));
    return std::copysign(static_cast<float>(units * unit), a);
  };
  return build.map_each(round, value, random);
}

/// Gives `value` the width in which a result of `type` is computed.
Slot with_width_for(Builder& build, Slot value, Elem type, Rounding rounding) {
  if (value.is_wide == (type == f64)) return value;
  if (type == f64) return build.map([](float a) -> double { return a; }, value);
  if (type != f32) return build.map_each([](double a) { return narrowed_to_odd(a); }, value);
  return rounded(build, rounding,
                 [&] { return build.map([](double a) { return static_cast<float>(a); }, value); });
}

/// The type of the register that holds `type`, in which six-bit numbers take a byte each.
Type container(Type type) { return bits(type.elem) == 6 ? Type(b8, type.count) : type; }

/// To and from .s2f6x2, whose bytes count 64ths, each under a scale.
void decode_fixed_point(Instruction& in) {
  Builder& build = in.build;
  const bool widens = in.statement.opcode.ends_with("s2f6x2");
  const Type other = widens ? in.take_type({{bf16, 2}}) : in.take_type({f32, {bf16, 2}});
  in.take_one({"rn"});
  const Narrowing how{.finite = in.take("satfinite")};
  const bool rectifies = in.take("relu");
  const Slot scales = in.take("scaled::n2::ue8m0") ? in.source(in.take_last_operand(), b16)
                                                   : build.constant(0x7f7f);
  const auto number = [&](int index) {
    const Slot scale = unpacked(build, scales, {ue8m0, 2}, index);
    if (widens) {
      const auto scaled = [index](uint32_t a, float by) {
        return narrowed_to_odd(static_cast<int8_t>(a >> 8 * index) / 64.0 * by);
      };
      const Slot value = build.map_each(scaled, in.source(1, b16), scale);
      return narrowed(build, rectifies ? rectified(build, value) : value, bf16, how);
    }
    const auto in_64ths = [lowest = rectifies ? 0.0 : -128.0](float a, float by) -> uint32_t {
      const double count = std::nearbyint(64.0 * a / by);
      return std::isnan(count) ? 127 : static_cast<int>(std::clamp(count, lowest, 127.0)) & 0xff;
    };
    const Slot whole = in.source(other == f32 ? 2 - index : 1, other);
    return build.map_each(in_64ths, unpacked(build, whole, other, other == f32 ? 0 : index), scale);
  };
  in.assign(widens ? b32 : b16, build.join(number(0), number(1), widens ? 16 : 8));
}

void decode_cvt(Instruction& in) {
  if (in.take("s2f6x2")) return decode_fixed_point(in);
  Builder& build = in.build;
  const Type to = in.take_type(), from = in.take_type();
  for (const Type type : {to, from}) {
    const bool is_known = is_float(type.elem)
                              ? type.bits() >= 8 && (type.count == 1 || type.bits() <= 32)
                              : is_int(type.elem) && type.bits() >= 8 && type.count == 1;
    if (!is_known || from.count > std::min(to.count, 2)) in.not_covered();
  }
  if (is_int(to.elem) && is_int(from.elem)) return in.assign(to, between_integers(in, to, from));

  const bool ties_away = in.take("rna");
  const Narrowing how{in.take_rounding().value_or(Rounding::rn), ties_away, in.take("satfinite")};
  const std::string_view integral = is_int(to.elem) ? in.take_one({"rni", "rzi", "rmi", "rpi"})
                                                    : in.take_any({"rni", "rzi", "rmi", "rpi"});
  const bool flushes = in.take("ftz"), saturates = in.take("sat");
  const bool rectifies = to != f64 && in.take("relu");
  const bool by_chance = from == f32 && to.count == (is_half(to.elem) ? 2 : 4) && in.take("rs");
  if (to.count == 4 && !by_chance) in.not_covered();
  if (to.count == 4 && to.elem != e4m3) {
    build.program.notes.insert(formatted(
        "cvt.rs to {}x4 is taken to use its random bits as that to e4m3x4 does", to.elem));
  }
  const auto number = [&](int index) {
    Slot value;
    if (is_int(from.elem)) {
      value = from_integer(in, to, from, how.rounding);
    } else {
      // Of separate sources, the first goes on top.
      value = in.source(to.count == 4 ? in.items(in.operand(1), 4)[3 - index]
                                      : in.operand(from.count < to.count ? 2 - index : 1),
                        container(from));
      value = unpacked(build, value, from, from.count > 1 ? index : 0);
      if (flushes && from == f32) value = flushed(build, value, f32);
      if (by_chance)
        value = rounded_by_chance(build, value, to, index, in.source(to.count == 4 ? 2 : 3, b32));
      if (!integral.empty()) value = to_integral(build, value, integral);
      if (is_int(to.elem)) return to_integer(build, value, to);
      value = with_width_for(build, value, to.elem, how.rounding);
    }
    if (flushes && to == f32) value = flushed(build, value, f32);
    if (saturates) value = saturated(build, value);
    if (rectifies) value = rectified(build, value);
    return to.elem == ue8m0 ? to_ue8m0(build, value, how) : narrowed(build, value, to.elem, how);
  };
  Slot packed = number(to.count - 1);
  for (int index = to.count - 1; index-- > 0;)
    packed = build.join(number(index), packed, bits(container(to).elem));
  in.assign(container(to), packed);
}

void decode_cvt_pack(Instruction& in) {
  in.take_one({"sat"});
  const std::string_view type = in.take_one({"u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"});
  const int bits = type.size() == 3 ? 16 : type[1] - '0';
  in.take_type({s32});
  const Slot rest = bits == 16 ? in.build.constant(0) : in.source(3, in.take_type({b32}));
  const auto pack = [bits, range = range_of(bits, type[0] == 's')](int32_t a, int32_t b,
                                                                   uint32_t c) {
    for (const int32_t value : {a, b}) {
      const auto clamped =
          static_cast<uint32_t>(std::clamp<__int128_t>(value, range.lowest, range.highest));
      c = c << bits | (clamped & ((1U << bits) - 1));
    }
    return c;
  };
  in.assign(b32, in.build.map_each(pack, in.source(1, s32), in.source(2, s32), rest));
}

constexpr Opcode opcodes[] = {{"cvt", decode_cvt}, {"cvt.pack", decode_cvt_pack}};

}  // namespace

std::span<const Opcode> convert_opcodes() { return opcodes; }

}  // namespace warpmat::sim
