// Floating-point arithmetic. The .approx forms give the nearest result, or very nearly, which is
// within their stated error but need not be the chip's bits.
#include <numbers>

#include "sim/instructions/float_steps.h"
#include "sim/instructions/instructions.h"
#include "sim/machine/tensor_map.h"

namespace warpmat::sim {
namespace {

using enum Elem;

constexpr Type floats[] = {f32, f64, f16, bf16, {f16, 2}, {bf16, 2}, {f32, 2}};

using Sources = std::array<Slot, 3>;

/// Clears each half of `d` for which a factor is what a tensor copy filled in.
constexpr auto zero_if_outside = [](uint32_t d, uint32_t a, uint32_t b) {
  for (const int shift : {0, 16}) {
    if (one_of(outside_nan, a >> shift & 0xffff, b >> shift & 0xffff)) d &= ~(0xffffU << shift);
  }
  return d;
};

/// Emits `compute` for each number in the operands, between the steps that the qualifiers ask for.
void arithmetic(Instruction& in, size_t arity,
                const std::function<Slot(const Sources&, Elem type)>& compute) {
  Builder& build = in.build;
  const Type type = in.take_type(floats);
  // In add.f32.f16 and its like, all operands but the last are narrow.
  const Type early_type = type == f32 && in.has_type() ? in.take_type({f16, bf16}) : type;
  const Rounding rounding = in.take_rounding().value_or(Rounding::rn);
  const bool flushes = in.take("ftz"), saturates = in.take("sat"), rectifies = in.take("relu");
  if ((is_half(type.elem) && rounding != Rounding::rn) || (rectifies && type == f64))
    in.not_covered();

  const auto type_of = [&](size_t i) { return i + 1 < arity ? early_type : type; };
  Sources packed;
  for (size_t i = 0; i < arity; ++i) {
    packed[i] = in.source(i + 1, type_of(i));
    if (flushes) packed[i] = flushed(build, packed[i], type_of(i));
  }
  const auto number = [&](int index) {
    Sources sources;
    for (size_t i = 0; i < arity; ++i) sources[i] = unpacked(build, packed[i], type_of(i), index);
    Slot value = rounded(build, rounding, [&] { return compute(sources, type.elem); });
    if (saturates) value = saturated(build, value);
    if (rectifies) value = rectified(build, value);
    return narrowed(build, value, type.elem);
  };
  Slot result = type.count == 1 ? number(0) : build.join(number(0), number(1), bits(type.elem));
  if (in.name == "fma" && is_half(type.elem) && in.take("oob"))
    result = build.map_each(zero_if_outside, result, packed[0], packed[1]);
  in.assign(type, flushes ? flushed(build, result, type) : result);
}

/// An f32 has more than twice the digits of a half, so rounding these twice does no harm.
template <class Operation>
void decode_binary(Instruction& in) {
  if (in.name == "div") in.take_any({"approx", "full"});
  arithmetic(in, 2, [&](const Sources& x, Elem type) {
    return with_float(type == f64, [&]<class T>(T) {
      return in.build.map([](T a, T b) { return with_canonical_nan(Operation()(a, b)); }, x[0],
                          x[1]);
    });
  });
}

void decode_fma(Instruction& in) {
  arithmetic(in, 3, [&](const Sources& x, Elem type) {
    if (is_half(type)) {
      const auto to_odd = [](float a, float b, float c) {
        return narrowed_to_odd(sum_to_odd(double{a} * b, c));
      };
      return in.build.map(to_odd, x[0], x[1], x[2]);
    }
    return with_float(type == f64, [&]<class T>(T) {
      return in.build.map([](T a, T b, T c) { return with_canonical_nan(std::fma(a, b, c)); }, x[0],
                          x[1], x[2]);
    });
  });
}

void decode_min_max(Instruction& in) {
  const bool is_max = in.name == "max", nan_wins = in.take("NaN");
  const bool of_magnitudes = in.take("abs"), xors_signs = in.take("xorsign");
  const size_t arity = in.operand_count() == 4 ? 3 : 2;
  arithmetic(in, arity, [&](const Sources& x, Elem type) {
    if (type == f64 && (of_magnitudes || xors_signs)) in.not_covered();
    const auto input = [&](size_t i) {
      return of_magnitudes ? in.build.both(x[i], in.build.constant(~f32_sign)) : x[i];
    };
    Slot value = input(0);
    for (size_t i = 1; i < arity; ++i) {
      value = with_float(type == f64, [&]<class T>(T) {
        return in.build.map([=](T a, T b) { return float_extreme(a, b, is_max, nan_wins); }, value,
                            input(i));
      });
    }
    const auto with_sign = [](float d, uint32_t a, uint32_t b) {
      return std::isnan(d) ? d : std::copysign(d, as_float(a ^ b));
    };
    return xors_signs ? in.build.map_each(with_sign, value, x[0], x[1]) : value;
  });
}

/// These change the sign bit alone, also of a NaN.
void decode_sign(Instruction& in) {
  Builder& build = in.build;
  const Type type = in.take_type(floats);
  const uint64_t sign = uint64_t{1} << (bits(type.elem) - 1) | uint64_t{1} << (type.bits() - 1);
  Slot a = in.source(1, type);
  if (in.take("ftz")) a = flushed(build, a, type);
  const Slot signs = build.constant(sign, a.is_wide), others = build.constant(~sign, a.is_wide);
  in.assign(type, in.name == "neg" ? build.differ(a, signs)
                  : in.name == "abs"
                      ? build.both(a, others)
                      : build.either(build.both(a, signs), build.both(in.source(2, type), others)));
}

template <class Function>
void vector_function(Instruction& in, Function function) {
  in.take("approx");
  arithmetic(in, 1, [&](const Sources& x, Elem type) {
    return with_float(type == f64, [&]<class T>(T) {
      return in.build.map([=](T a) { return with_canonical_nan(static_cast<T>(function(a))); },
                          x[0]);
    });
  });
}

void decode_rcp(Instruction& in) {
  vector_function(in, [](auto a) { return 1 / a; });
}
void decode_sqrt(Instruction& in) {
  vector_function(in, [](auto a) { return std::sqrt(a); });
}
void decode_rsqrt(Instruction& in) {
  vector_function(in, [](double a) { return 1 / std::sqrt(a); });
}

/// Softmax spends its time here, so it is a series that vectorises and not the C library's.
void decode_ex2(Instruction& in) {
  in.take_one({"approx"});
  const auto ex2 = [](float a) {
    constexpr double to_integer = 0x1.8p52;
    const double x = a > -200 ? std::min(a, 200.0F) : -200.0F, shifted = x + to_integer;
    const double rest = (x - (shifted - to_integer)) * std::numbers::ln2;
    double series = 1;
#pragma GCC unroll 11
    for (int term = 11; term > 0; --term) series = 1 + series * (rest * (1.0 / term));
    const auto scale = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
    return std::isnan(a) ? as_float(f32_nan) : static_cast<float>(series * scale);
  };
  arithmetic(in, 1, [&](const Sources& x, Elem type) {
    if (type == f64) in.not_covered();
    return in.build.map(ex2, x[0]);
  });
}

template <double (*function)(double)>
void decode_library(Instruction& in) {
  in.take_one({"approx"});
  arithmetic(in, 1, [&](const Sources& x, Elem type) {
    if (type == f64) in.not_covered();
    return in.build.map_each(
        [](float a) { return with_canonical_nan(static_cast<float>(function(double{a}))); }, x[0]);
  });
}

void decode_testp(Instruction& in) {
  const Type type = in.take_type({f32, f64});
  const std::string_view test =
      in.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  in.assign(pred, with_float(type == f64, [&]<class T>(T) {
              const auto holds = [test](T a) {
                switch (std::fpclassify(a)) {
                  case FP_NAN: return test == "notanumber";
                  case FP_INFINITE: return one_of(test, "infinite", "number");
                  case FP_SUBNORMAL: return one_of(test, "subnormal", "finite", "number");
                  default:
                    return one_of(test, "normal", "finite", "number");  // zero counts as normal
                }
              };
              return in.build.map_each(holds, in.source(1, type));
            }));
}

constexpr Opcode opcodes[] = {
    {"add", decode_binary<std::plus<>>},
    {"sub", decode_binary<std::minus<>>},
    {"mul", decode_binary<std::multiplies<>>},
    {"div", decode_binary<std::divides<>>},
    {"fma", decode_fma},
    {"mad", decode_fma},
    {"min", decode_min_max},
    {"max", decode_min_max},
    {"neg", decode_sign},
    {"abs", decode_sign},
    {"copysign", decode_sign},
    {"rcp", decode_rcp},
    {"sqrt", decode_sqrt},
    {"rsqrt", decode_rsqrt},
    {"ex2", decode_ex2},
    {"lg2", decode_library<log2>},
    {"sin", decode_library<sin>},
    {"cos", decode_library<cos>},
    {"tanh", decode_library<tanh>},
    {"testp", decode_testp},
};

}  // namespace

std::span<const Opcode> float_opcodes() { return opcodes; }

}  // namespace warpmat::sim
