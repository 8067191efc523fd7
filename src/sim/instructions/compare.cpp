// Comparison and selection.
#include "sim/instructions/float_steps.h"
#include "sim/instructions/instructions.h"

namespace warpmat::sim {
namespace {

using enum Elem;

// A comparison is the set of outcomes for which it holds.
constexpr uint32_t less = 1, equal = 2, greater = 4, unordered = 8;

// clang-format off
constexpr std::pair<std::string_view, uint32_t> comparisons[] = {
  {"eq", equal},          {"equ", equal | unordered},
  {"ne", less | greater}, {"neu", less | greater | unordered},
  {"lt", less},           {"ltu", less | unordered},            {"lo", less},
  {"le", less | equal},   {"leu", less | equal | unordered},    {"ls", less | equal},
  {"gt", greater},        {"gtu", greater | unordered},         {"hi", greater},
  {"ge", greater | equal},{"geu", greater | equal | unordered}, {"hs", greater | equal},
  {"num", less | equal | greater}, {"nan", unordered},
};
// clang-format on

constexpr Type comparable[] = {b16, b32, b64, u16, u32,  u64,      s16,      s32,
                               s64, f32, f64, f16, bf16, {f16, 2}, {bf16, 2}};
constexpr Type selectable[] = {b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64};

Slot compared(Builder& build, Type type, uint32_t outcomes, Slot a, Slot b) {
  const auto as = [&]<class T>(T) {
    const auto holds = [outcomes](T x, T y) {
      const uint32_t outcome = x < y ? less : x == y ? equal : x > y ? greater : unordered;
      return (outcome & outcomes) != 0;
    };
    return build.map(holds, a, b);
  };
  return is_float(type.elem) ? with_float(a.is_wide, as) : with_integer(type, as);
}

/// The operands of set and setp: a comparison of two values, combined with a further predicate.
class Comparison {
 public:
  Comparison(Instruction& in, Type type) : build_(in.build), type_(type) {
    for (const auto& [name, outcomes] : comparisons) {
      if (outcomes_ == 0 && in.take(name)) outcomes_ = outcomes;
    }
    if (outcomes_ == 0) in.not_covered();
    const bool flushes = is_float(type.elem) && in.take("ftz");
    for (const size_t i : {0, 1}) {
      values_[i] = is_float(type.elem) ? in.source(i + 1, type) : in.extended(i + 1, type);
      if (flushes) values_[i] = flushed(build_, values_[i], type);
    }
    logic_ = in.take_any({"and", "or", "xor"});
    if (!logic_.empty()) other_ = in.source(3, pred);
  }

  /// For the numbers at `index` of their registers.
  Slot result(int index, bool inverted = false) const {
    const auto value = [&](Slot slot) {
      return is_float(type_.elem) ? unpacked(build_, slot, type_, index) : slot;
    };
    const Slot holds = compared(build_, type_, inverted ? ~outcomes_ : outcomes_, value(values_[0]),
                                value(values_[1]));
    if (logic_.empty()) return holds;
    return logic_ == "and"  ? build_.both(holds, other_)
           : logic_ == "or" ? build_.either(holds, other_)
                            : build_.differ(holds, other_);
  }

 private:
  Builder& build_;
  Type type_;
  uint32_t outcomes_ = 0;
  std::array<Slot, 2> values_;
  std::string_view logic_;
  Slot other_;
};

void decode_setp(Instruction& in) {
  const Type type = in.take_type(comparable);
  const Comparison comparison(in, type);
  const auto [first, second] = in.result_pair();
  const Slot holds = comparison.result(0);
  if (second != nullptr) {
    in.assign(*second, pred, type.count > 1 ? comparison.result(1) : comparison.result(0, true));
  }
  in.assign(*first, pred, holds);
}

void decode_set(Instruction& in) {
  const Type result = in.take_type({u16, s16, u32, s32, f32, f16, bf16, {f16, 2}, {bf16, 2}});
  const Type type = in.take_type(comparable);
  const Comparison comparison(in, type);
  const uint32_t truth = result == f32           ? as_bits(1)
                         : is_float(result.elem) ? Format(result.elem).encode(1)
                                                 : ~0U;
  const auto value = [&](int index) {
    return in.build.select(comparison.result(index), in.build.constant(truth),
                           in.build.constant(0));
  };
  in.assign(result, type.count > 1 ? in.build.join(value(0), value(1), 16) : value(0));
}

void decode_selp(Instruction& in) {
  const Type type = in.take_type(selectable);
  in.assign(type, in.build.select(in.source(3, pred), in.source(1, type), in.source(2, type)));
}

void decode_slct(Instruction& in) {
  const Type type = in.take_type(selectable), by = in.take_type({s32, f32});
  Slot c = in.source(3, by);
  if (in.take("ftz")) c = flushed(in.build, c, f32);
  const Slot holds = compared(in.build, by, greater | equal, c, in.build.constant(0));
  in.assign(type, in.build.select(holds, in.source(1, type), in.source(2, type)));
}

constexpr Opcode opcodes[] = {
    {"setp", decode_setp}, {"set", decode_set}, {"selp", decode_selp}, {"slct", decode_slct}};

}  // namespace

std::span<const Opcode> compare_opcodes() { return opcodes; }

}  // namespace warpmat::sim
