// Integer arithmetic. Values of 16 bits are extended where their sign matters, and then take the
// steps of 32 bits.
#include <algorithm>

#include "sim/instructions/instructions.h"

namespace warpmat::sim {
namespace {

using enum Elem;

constexpr Type scalars[] = {s16, u16, s32, u32, s64, u64};
constexpr Type with_pairs[] = {s16, u16, s32, u32, s64, u64, {s16, 2}, {u16, 2}};

template <class T>
constexpr int width = sizeof(T) * 8;

/// Applies `compute` to two extended operands, or to each half of two pairs.
template <class Compute>
Slot of_two(Instruction& in, Type type, Compute compute) {
  if (type.count == 1) return compute(in.extended(1, type), in.extended(2, type));
  const Slot a = in.source(1, type), b = in.source(2, type);
  const auto of_half = [&](int shift) {
    const auto half = [&](Slot pair) {
      return in.build.resize(in.build.shift_down(pair, shift), 16, is_signed(type), false);
    };
    return compute(half(a), half(b));
  };
  return in.build.join(of_half(0), of_half(16), 16);
}

Slot difference(Builder& build, Slot a, Slot b) {
  return with_unsigned(a.is_wide,
                       [&]<class T>(T) { return build.map([](T x, T y) { return x - y; }, a, b); });
}

Slot saturated_sum(Builder& build, Slot a, Slot b, int sign) {
  const auto add = [sign](int32_t x, int32_t y) {
    return static_cast<int32_t>(std::clamp<int64_t>(x + sign * int64_t{y}, INT32_MIN, INT32_MAX));
  };
  return build.map_each(add, a, b);
}

/// a + b or a - b, through the carry flag where the instruction says so.
Slot with_carry(Instruction& in, Slot a, Slot b, bool subtracts) {
  const Slot carry = in.name.ends_with('c') ? in.link.carry_flag() : in.build.constant(0);
  return with_unsigned(a.is_wide, [&]<class T>(T) {
    const auto exact = [subtracts](T x, T y, uint32_t c) {
      return subtracts ? __int128{x} - y - c : __int128{x} + y + c;
    };
    const Slot result = in.build.map_each(
        [=](T x, T y, uint32_t c) { return static_cast<T>(exact(x, y, c)); }, a, b, carry);
    if (in.take("cc")) {
      const auto carries = [=](T x, T y, uint32_t c) { return exact(x, y, c) >> width<T> != 0; };
      in.build.move(in.link.carry_flag(), in.build.map_each(carries, a, b, carry));
    }
    return result;
  });
}

Slot added(Instruction& in, Type type, Slot a, Slot b, bool subtracts) {
  if (in.has("cc") || in.name.ends_with('c')) return with_carry(in, a, b, subtracts);
  if (type == s32 && in.take("sat")) return saturated_sum(in.build, a, b, subtracts ? -1 : 1);
  return subtracts ? difference(in.build, a, b) : in.build.sum(a, b);
}

void decode_add(Instruction& in) {
  const Type type = in.take_type(with_pairs);
  const auto add = [&](Slot a, Slot b) {
    return added(in, type, a, b, in.name.starts_with("sub"));
  };
  in.assign(type,
            type.count > 1 ? of_two(in, type, add) : add(in.source(1, type), in.source(2, type)));
}

Slot low_product(Builder& build, Slot a, Slot b) {
  return with_unsigned(a.is_wide,
                       [&]<class T>(T) { return build.map([](T x, T y) { return x * y; }, a, b); });
}

/// The product of operands 1 and 2, and its type.
std::pair<Slot, Type> product(Instruction& in, Type type) {
  Builder& build = in.build;
  const std::string_view part = in.take_one({"lo", "hi", "wide"});
  if (in.name.ends_with("24")) {
    if (type.bits() != 32 || part == "wide") in.not_covered();
    const auto factor = [&](size_t i) {
      return build.resize(in.source(i, type), 24, is_signed(type), true);
    };
    return {build.shift_down(low_product(build, factor(1), factor(2)), part == "hi" ? 16 : 0),
            type};
  }
  if (part == "lo") return {low_product(build, in.source(1, type), in.source(2, type)), type};
  const Slot a = in.extended(1, type), b = in.extended(2, type);
  if (is_wide(type)) {
    if (part == "wide") in.not_covered();
    const auto high = [&]<class T, class Twice>(T, Twice) {
      return build.map_each([](T x, T y) { return static_cast<T>(Twice{x} * y >> 64); }, a, b);
    };
    return {is_signed(type) ? high(int64_t{}, __int128_t{}) : high(uint64_t{}, __uint128_t{}),
            type};
  }
  const Slot whole = type.bits() == 16 ? low_product(build, a, b)
                     : is_signed(type)
                         ? build.map([](int32_t x, int32_t y) { return int64_t{x} * y; }, a, b)
                         : build.map([](uint32_t x, uint32_t y) { return uint64_t{x} * y; }, a, b);
  if (part == "hi") return {build.shift_down(whole, type.bits()), type};
  return {whole, whole.is_wide ? b64 : b32};
}

void decode_mul(Instruction& in) {
  const auto [value, type] = product(in, in.take_type(scalars));
  in.assign(type, value);
}

void decode_mad(Instruction& in) {
  const auto [value, type] = product(in, in.take_type(scalars));
  in.assign(type, added(in, type, value, in.source(3, type), false));
}

void decode_divide(Instruction& in) {
  const Type type = in.take_type(scalars);
  const bool is_remainder = in.name == "rem";
  in.assign(type, with_integer(type, [&]<class T>(T) {
              // PTX leaves division by zero to the chip. It does not trap.
              const auto divide = [is_remainder](T a, T b) -> T {
                if (b == 0) return is_remainder ? a : ~T{0};
                if (std::is_signed_v<T> && b == ~T{0}) return is_remainder ? 0 : -to_stored(a);
                return is_remainder ? a % b : a / b;
              };
              return in.build.map_each(divide, in.extended(1, type), in.extended(2, type));
            }));
}

Slot extreme(Builder& build, Type type, bool is_max, Slot a, Slot b) {
  return with_integer(type, [&]<class T>(T) {
    return build.map([is_max](T x, T y) { return (x < y) == is_max ? y : x; }, a, b);
  });
}

void decode_min_max(Instruction& in) {
  const Type type = in.take_type(with_pairs);
  const bool relu = in.take("relu");
  in.assign(type, of_two(in, type, [&](Slot a, Slot b) {
              const Slot found = extreme(in.build, type, in.name == "max", a, b);
              return relu ? extreme(in.build, type, true, found, in.build.constant(0, a.is_wide))
                          : found;
            }));
}

void decode_neg_abs(Instruction& in) {
  const Type type = in.take_type({s16, s32, s64});
  const Slot a = in.extended(1, type);
  const Slot negated = difference(in.build, in.build.constant(0, a.is_wide), a);
  in.assign(type, in.name == "neg" ? negated : extreme(in.build, type, true, a, negated));
}

void decode_sad(Instruction& in) {
  const Type type = in.take_type(scalars);
  const Slot distance = of_two(in, type, [&](Slot a, Slot b) {
    return difference(in.build, extreme(in.build, type, true, a, b),
                      extreme(in.build, type, false, a, b));
  });
  in.assign(type, in.build.sum(distance, in.source(3, type)));
}

void decode_dot_product(Instruction& in) {
  const bool a_is_signed = is_signed(in.take_type({s32, u32}));
  const bool b_is_signed = is_signed(in.take_type({s32, u32}));
  const int terms = in.name == "dp4a" ? 4 : 2;
  const int first = terms == 2 && in.take_one({"lo", "hi"}) == "hi" ? 2 : 0;
  const auto dot = [=](uint32_t a, uint32_t b, uint32_t sum) {
    const auto field = [](uint32_t word, int index, int bits, bool has_sign) -> uint32_t {
      const uint32_t on_top = word << (32 - bits * (index + 1));
      return has_sign ? static_cast<int32_t>(on_top) >> (32 - bits) : on_top >> (32 - bits);
    };
    for (int i = 0; i < terms; ++i) {
      sum += field(a, i, 32 / terms, a_is_signed) * field(b, first + i, 8, b_is_signed);
    }
    return sum;
  };
  in.assign(b32, in.build.map_each(dot, in.source(1, b32), in.source(2, b32), in.source(3, b32)));
}

constexpr Opcode opcodes[] = {
    {"add", decode_add},     {"addc", decode_add},         {"sub", decode_add},
    {"subc", decode_add},    {"mul", decode_mul},          {"mul24", decode_mul},
    {"mad", decode_mad},     {"madc", decode_mad},         {"mad24", decode_mad},
    {"div", decode_divide},  {"rem", decode_divide},       {"min", decode_min_max},
    {"max", decode_min_max}, {"neg", decode_neg_abs},      {"abs", decode_neg_abs},
    {"sad", decode_sad},     {"dp4a", decode_dot_product}, {"dp2a", decode_dot_product},
};

}  // namespace

std::span<const Opcode> integer_opcodes() { return opcodes; }

}  // namespace warpmat::sim
