// The video instructions, which work on bytes and halves: on one, or on two or four side by side.
#include <algorithm>

#include "sim/instructions/instructions.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

int64_t field_of(uint64_t word, int index, int bits, bool has_sign) {
  const uint64_t on_top = word << (64 - bits * (index + 1));
  return has_sign ? static_cast<int64_t>(on_top) >> (64 - bits)
                  : static_cast<int64_t>(on_top >> (64 - bits));
}

/// What an operand such as %r1.b20 names: its bytes 2 and 0.
struct Selection {
  int bits;
  Few<uint8_t, 4> fields;  ///< lowest first
};

/// Without a suffix, that is `count` fields from `first` on.
Selection selection(Instruction& in, size_t index, int count, int first) {
  Selection found{32 / count};
  const std::string_view name = in.operand(index).name;
  const size_t dot = name.find('.');
  if (dot == name.npos || in.find(in.operand(index)) != nullptr) {
    for (int i = 0; i < count; ++i) found.fields.push_back(first + i);
    return found;
  }
  found.bits = name[dot + 1] == 'b' ? 8 : 16;
  const std::string_view digits = name.substr(dot + 2);
  const int limit = (count > 1 && index > 0 ? 64 : 32) / found.bits;
  const auto is_field = [&](char digit) { return digit >= '0' && digit < '0' + limit; };
  if (!one_of(name[dot + 1], 'b', 'h') || (count > 1 && found.bits * count != 32) ||
      digits.empty() || std::ssize(digits) > count || (index > 0 && std::ssize(digits) < count) ||
      !std::ranges::all_of(digits, is_field)) {
    in.reject(in.operand(index).at,
              formatted("{:.60} does not select fields for {}", name, in.name));
  }
  for (size_t i = digits.size(); i-- > 0;) found.fields.push_back(digits[i] - '0');
  return found;
}

Operand without_selection(Instruction& in, size_t index) {
  Operand whole = in.operand(index);
  whole.has_minus &= in.name != "vmad";
  if (in.find(whole) == nullptr) whole.name = whole.name.substr(0, whole.name.find('.'));
  return whole;
}

/// `name` is the instruction's without its "v" and its count, or a comparison.
int64_t operate(std::string_view name, int64_t a, int64_t b) {
  if (name == "add") return a + b;
  if (name == "sub") return a - b;
  if (name == "absdiff") return std::abs(a - b);
  if (name == "avrg") return (a + b + (a + b >= 0 ? 1 : 0)) >> 1;
  if (name == "min") return std::min(a, b);
  if (name == "max") return std::max(a, b);
  if (name == "shl") return field_of(a << b, 0, 34, true);
  if (name == "shr") return a >> b;
  return a < b   ? one_of(name, "ne", "lt", "le")
         : a > b ? one_of(name, "ne", "gt", "ge")
                 : one_of(name, "eq", "le", "ge");
}

void decode_video(Instruction& in) {
  const int count = in.name.ends_with('4') ? 4 : in.name.ends_with('2') ? 2 : 1;
  std::string_view name = in.name.substr(1, in.name.size() - (count > 1 ? 2 : 1));
  const bool d_is_signed = name != "set" && is_signed(in.take_type({s32, u32}));
  const bool a_is_signed = is_signed(in.take_type({s32, u32})),
             b_is_signed = is_signed(in.take_type({s32, u32}));
  if (name == "set") name = in.take_one({"eq", "ne", "lt", "le", "gt", "ge"});
  const std::string_view limit = name.starts_with("sh") ? in.take_one({"clamp", "wrap"}) : "";
  const std::string_view second = in.take_any({"add", "min", "max"});
  const Selection d = selection(in, 0, count, 0), a = selection(in, 1, count, 0),
                  b = selection(in, 2, count, count > 1 ? count : 0);

  const auto compute = [=, saturates = in.take("sat")](uint32_t x, uint32_t y, uint32_t c) {
    const uint64_t both = uint64_t{y} << 32 | x;
    const int64_t ones = (int64_t{1} << d.bits) - 1;
    for (const int field : d.fields) {
      const int i = count > 1 ? field : 0;
      int64_t right = field_of(count > 1 ? both : y, b.fields[i], b.bits, b_is_signed);
      if (!limit.empty()) right = limit == "wrap" ? right & 31 : std::min<uint64_t>(right, 32);
      int64_t value = operate(name, field_of(both, a.fields[i], a.bits, a_is_signed), right);
      if (saturates)
        value = d_is_signed ? std::clamp(value, ~(ones / 2), ones / 2)
                            : std::clamp<int64_t>(value, 0, ones);
      c = second.empty() ? (c & ~(ones << field * d.bits)) | (value & ones) << field * d.bits
                         : operate(second, value, field_of(c, 0, 32, d_is_signed));
    }
    return c;
  };
  const bool has_c = count > 1 || d.bits < 32 || !second.empty();
  in.assign(without_selection(in, 0), b32,
            in.build.map_each(compute, in.source(without_selection(in, 1), b32),
                              in.source(without_selection(in, 2), b32),
                              has_c ? in.source(3, b32) : in.build.constant(0)));
}

void decode_multiply_add(Instruction& in) {
  in.take_type({s32, u32});
  const bool a_is_signed = is_signed(in.take_type({s32, u32})),
             b_is_signed = is_signed(in.take_type({s32, u32}));
  const bool negates_product = in.operand(1).has_minus != in.operand(2).has_minus,
             negates_c = in.operand(3).has_minus;
  const bool has_sign = a_is_signed || b_is_signed || negates_product || negates_c;
  const Selection a = selection(in, 1, 1, 0), b = selection(in, 2, 1, 0);
  const int shift = in.take("shr7") ? 7 : in.take("shr15") ? 15 : 0;
  const auto compute = [=, one = in.take("po") ? 1 : 0, saturates = in.take("sat")](
                           uint32_t x, uint32_t y, uint32_t z) {
    const __int128_t product = __int128_t{field_of(x, a.fields[0], a.bits, a_is_signed)} *
                               field_of(y, b.fields[0], b.bits, b_is_signed);
    const int64_t c = field_of(z, 0, 32, has_sign);
    const __int128_t sum =
        ((negates_product ? -product : product) + (negates_c ? -c : c) + one) >> shift;
    const __int128_t lowest = has_sign ? INT32_MIN : 0;
    return static_cast<uint32_t>(saturates ? std::clamp(sum, lowest, lowest + UINT32_MAX) : sum);
  };
  const auto source = [&](size_t index) { return in.source(without_selection(in, index), b32); };
  in.assign(b32, in.build.map_each(compute, source(1), source(2), source(3)));
}

constexpr std::array names = {"vadd",   "vadd2",  "vadd4", "vsub",     "vsub2",     "vsub4",
                              "vmin",   "vmin2",  "vmin4", "vmax",     "vmax2",     "vmax4",
                              "vset",   "vset2",  "vset4", "vabsdiff", "vabsdiff2", "vabsdiff4",
                              "vavrg2", "vavrg4", "vshl",  "vshr"};

constexpr auto opcodes = [] {
  std::array<Opcode, names.size() + 1> table;
  table.back() = {"vmad", decode_multiply_add};
  for (size_t i = 0; i < names.size(); ++i) table[i] = {names[i], decode_video};
  return table;
}();

}  // namespace

std::span<const Opcode> video_opcodes() { return opcodes; }

}  // namespace warpmat::sim
