// Logic, shifts and bit fields.
#include <algorithm>

#include "sim/instructions/instructions.h"

namespace warpmat::sim {
namespace {

using enum Elem;

constexpr Type logical[] = {pred, b16, b32, b64};

void decode_logic(Instruction& in) {
  const Type type = in.take_type(logical);
  Builder& build = in.build;
  const Slot a = in.source(1, type);
  const Slot b = in.name == "not" ? build.constant(type == pred ? 1 : ~uint64_t{0}, a.is_wide)
                                  : in.source(2, type);
  in.assign(type, in.name == "and"  ? build.both(a, b)
                  : in.name == "or" ? build.either(a, b)
                                    : build.differ(a, b));
}

void decode_cnot(Instruction& in) {
  const Type type = in.take_type({b16, b32, b64});
  in.assign(type, with_unsigned(is_wide(type), [&]<class T>(T) {
              return in.build.map_each([](T a) -> T { return a == 0; }, in.extended(1, type));
            }));
}

void decode_lop3(Instruction& in) {
  in.take_type({b32});
  const auto table = static_cast<uint32_t>(in.immediate(in.operand(4)));
  const auto look_up = [table](uint32_t a, uint32_t b, uint32_t c) {
    const auto pick = [](uint32_t by, uint32_t set, uint32_t clear) {
      return (by & set) | (~by & clear);
    };
    const auto by_c = [&](int i) { return pick(c, -(table >> (i + 1) & 1), -(table >> i & 1)); };
    return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
  };
  const Slot value = in.build.map(look_up, in.source(1, b32), in.source(2, b32), in.source(3, b32));
  const auto [result, predicate] = in.result_pair();
  if (predicate != nullptr) {
    const bool is_or = in.take_one({"or", "and"}) == "or";
    const auto test = [is_or](uint32_t d, bool q) { return is_or ? d != 0 || q : d != 0 && q; };
    in.assign(*predicate, pred, in.build.map_each(test, value, in.source(5, pred)));
  }
  in.assign(*result, b32, value);
}

void decode_shl(Instruction& in) {
  const Type type = in.take_type({b16, b32, b64});
  in.assign(type, with_unsigned(is_wide(type), [&]<class T>(T) {
              const auto shift = [](T a, uint32_t by) { return by < sizeof(T) * 8 ? a << by : 0; };
              return in.build.map(shift, in.source(1, type), in.source(2, u32));
            }));
}

void decode_shr(Instruction& in) {
  const Type type = in.take_type({b16, b32, b64, u16, u32, u64, s16, s32, s64});
  in.assign(type, with_integer(type, [&]<class T>(T) {
              const auto shift = [](T a, uint32_t by) -> T {
                constexpr uint32_t last = sizeof(T) * 8 - 1;
                return std::is_signed_v<T> || by <= last ? a >> std::min(by, last) : 0;
              };
              return in.build.map(shift, in.extended(1, type), in.source(2, u32));
            }));
}

void decode_funnel_shift(Instruction& in) {
  in.take_type({b32});
  const bool is_left = in.take_one({"l", "r"}) == "l";
  const bool clamps = in.take_one({"clamp", "wrap"}) == "clamp";
  const auto shift = [=](uint32_t low, uint32_t high, uint32_t by) {
    by = clamps ? std::min(by, 32U) : by % 32;
    return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (is_left ? 32 - by : by));
  };
  in.assign(b32, in.build.map(shift, in.source(1, b32), in.source(2, b32), in.source(3, b32)));
}

void decode_prmt(Instruction& in) {
  // Each mode is four selectors of the general form, for c = 0 to 3 from the right.
  constexpr std::pair<std::string_view, uint64_t> modes[] = {
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  in.take_type({b32});
  Slot selector = in.source(3, b32);
  for (const auto& [mode, selectors] : modes) {
    if (!in.take(mode)) continue;
    selector = in.build.map_each(
        [all = selectors](uint32_t c) { return static_cast<uint32_t>(all >> c % 4 * 16); },
        selector);
  }
  const auto permute = [](uint32_t a, uint32_t b, uint32_t c) {
    const auto byte = [&](int i) {
      const uint32_t pick = c >> 4 * i;
      const uint32_t value = ((pick & 4) != 0 ? b : a) >> pick % 4 * 8 & 0xff;
      return ((pick & 8) != 0 ? -(value >> 7) & 0xff : value) << 8 * i;
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
  };
  in.assign(b32, in.build.map(permute, in.source(1, b32), in.source(2, b32), selector));
}

template <class T>
T low_bits(uint32_t count) {
  return count < sizeof(T) * 8 ? (T{1} << count) - 1 : ~T{0};
}

void decode_bfe(Instruction& in) {
  const Type type = in.take_type({u32, s32, u64, s64});
  in.assign(
      type, with_unsigned(is_wide(type), [&]<class T>(T) {
        const auto extract = [has_sign = is_signed(type)](T a, uint32_t start, uint32_t length) {
          constexpr uint32_t width = sizeof(T) * 8;
          start = std::min(start & 0xff, width);
          length &= 0xff;
          const T kept = low_bits<T>(std::min(length, width - start));
          const bool is_negative = has_sign && length > 0 &&
                                   (a >> (std::min(start + length, width) - 1) % width & 1) != 0;
          return (a >> start % width & kept) | (is_negative ? ~kept : 0);
        };
        return in.build.map(extract, in.source(1, type), in.source(2, u32), in.source(3, u32));
      }));
}

void decode_bfi(Instruction& in) {
  const Type type = in.take_type({b32, b64});
  in.assign(type, with_unsigned(is_wide(type), [&]<class T>(T) {
              const auto insert = [](T field, T into, uint32_t start, uint32_t length) {
                start &= 0xff;
                const T replaced = low_bits<T>(start + (length & 0xff)) & ~low_bits<T>(start);
                return (into & ~replaced) | (field << start % (sizeof(T) * 8) & replaced);
              };
              return in.build.map(insert, in.source(1, type), in.source(2, type), in.source(3, u32),
                                  in.source(4, u32));
            }));
}

void decode_szext_bmsk(Instruction& in) {
  const bool has_sign = is_signed(in.take_type({b32, u32, s32})), is_mask = in.name == "bmsk";
  const bool clamps = in.take_one({"clamp", "wrap"}) == "clamp";
  const auto compute = [=](uint32_t a, uint32_t b) {
    const auto limited = [&](uint32_t bits) { return clamps ? std::min(bits, 32U) : bits % 32; };
    if (is_mask)
      return low_bits<uint32_t>(limited(a) + limited(b)) & ~low_bits<uint32_t>(limited(a));
    const auto kept = low_bits<uint32_t>(limited(b));
    return has_sign && (a & kept) > kept / 2 ? a | ~kept : a & kept;
  };
  in.assign(b32, in.build.map_each(compute, in.source(1, b32), in.source(2, b32)));
}

void decode_count(Instruction& in) {
  const Type type = in.take_type({b32, b64});
  in.assign(u32, with_unsigned(is_wide(type), [&]<class T>(T) {
              const auto count = [ones = in.name == "popc"](T a) {
                return ones ? std::popcount(a) : std::countl_zero(a);
              };
              return in.build.map_each(count, in.source(1, type));
            }));
}

void decode_bfind(Instruction& in) {
  const Type type = in.take_type({u32, s32, u64, s64});
  const bool from_top = in.take("shiftamt"), has_sign = is_signed(type);
  in.assign(u32, with_unsigned(is_wide(type), [&]<class T>(T) {
              const auto find = [=](T a) {
                if (has_sign && std::countl_one(a) > 0) a = ~a;
                return a == 0     ? -1
                       : from_top ? std::countl_zero(a)
                                  : static_cast<int>(std::bit_width(a)) - 1;
              };
              return in.build.map_each(find, in.source(1, type));
            }));
}

void decode_brev(Instruction& in) {
  const Type type = in.take_type({b32, b64});
  in.assign(type, with_unsigned(is_wide(type), [&]<class T>(T) {
              const auto reverse = [](T a) {
                T reversed = 0;
                for (size_t i = 0; i < sizeof(T) * 8; ++i) reversed = reversed << 1 | (a >> i & 1);
                return reversed;
              };
              return in.build.map_each(reverse, in.source(1, type));
            }));
}

void decode_fns(Instruction& in) {
  in.take_type({b32});
  const auto find = [](uint32_t mask, uint32_t base, int32_t offset) {
    if (offset == 0) return base < 32 && has_lane(mask, static_cast<int>(base)) ? base : ~0U;
    const int direction = offset > 0 ? 1 : -1;
    for (; base < 32; base += direction) {
      if (has_lane(mask, static_cast<int>(base))) offset -= direction;
      if (offset == 0) return base;
    }
    return ~0U;
  };
  in.assign(b32, in.build.map_each(find, in.source(1, b32), in.source(2, b32), in.source(3, b32)));
}

constexpr Opcode opcodes[] = {
    {"and", decode_logic},        {"or", decode_logic},        {"xor", decode_logic},
    {"not", decode_logic},        {"cnot", decode_cnot},       {"lop3", decode_lop3},
    {"shl", decode_shl},          {"shr", decode_shr},         {"shf", decode_funnel_shift},
    {"prmt", decode_prmt},        {"bfe", decode_bfe},         {"bfi", decode_bfi},
    {"szext", decode_szext_bmsk}, {"bmsk", decode_szext_bmsk}, {"popc", decode_count},
    {"clz", decode_count},        {"bfind", decode_bfind},     {"brev", decode_brev},
    {"fns", decode_fns},
};

}  // namespace

std::span<const Opcode> bit_opcodes() { return opcodes; }

}  // namespace warpmat::sim
