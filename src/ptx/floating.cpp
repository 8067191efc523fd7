// Floating-point arithmetic. Without `.rn` ptxas may fuse a product into a sum, so that is left out
// only where contraction is allowed.
#include <bit>
#include <cmath>

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Support/SaveAndRestore.h>

#include "ptx/instructions.h"
#include "ptx/real.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;
using enum Elem;

constexpr int never = 1000;

/// An instruction, and the first chips that have it for 16-bit floats. The others go through f32.
struct Operation {
  std::string_view name, rounding;
  int f16_since = never, bf16_since = never;
  std::string_view suffix;

  bool takes_f32_pairs() const { return one_of(name, "add", "sub", "mul", "fma"); }
};

constexpr Operation fused{"fma", ".rn", 70, 80};

using Lanes = std::initializer_list<Parts>;

Operand apply(Translator& t, const Operation& operation, Elem format, Parts inputs, bool flushes) {
  const int size = inputs[0].bits;
  std::array<Operand, 3> ready;
  for (size_t i = 0; i < inputs.size(); ++i) ready[i] = real(t.code, inputs[i], format);
  return t.code.make(size,
                     {operation.name, operation.rounding, flushes ? ".ftz" : "", operation.suffix,
                      float_type(format, size > bits(format))},
                     Parts(ready).first(inputs.size()));
}

/// Applies an instruction to each lane, or to pairs of lanes where it can take them.
Parts compute(Translator& t, const Operation& operation, Elem format, Lanes operands) {
  const auto size = static_cast<uint8_t>(bits(format));
  const std::array<Field, 2> halves{{{0, size}, {size, size}}};
  const bool is_native = t.unit.sm >= (format == f16    ? operation.f16_since
                                       : format == bf16 ? operation.bf16_since
                                                        : 0);
  const size_t count = operands.begin()->size();
  const bool has_pairs =
      count > 1 && (size == 16 ? is_native
                               : format == f32 && operation.takes_f32_pairs() &&
                                     t.unit.options.f32_pairs && t.unit.use(since(Chip::sm_100)));
  const std::span<Operand> result = t.allocate(count);
  for (size_t i = 0; i < count; ++i) {
    const bool is_pair = has_pairs && i + 1 < count;
    SmallVector<Operand, 3> inputs;
    for (const Parts lanes : operands) {
      inputs.push_back(
          is_pair ? gather(t.code, lanes.subspan(i, 2), halves, {0, static_cast<uint8_t>(2 * size)})
          : is_native ? lanes[i]
                      : convert_float(t, lanes[i], format, f32));
    }
    const Operand value =
        apply(t, operation, is_native ? format : f32, inputs, format == f32 && t.flushes_f32);
    result[i] = is_pair     ? slice(t.code, value, 0, size)
                : is_native ? value
                            : convert_float(t, value, f32, format);
    if (is_pair) result[++i] = slice(t.code, value, size, size);
  }
  return result;
}

Parts splat(Translator& t, Type* type, double value) {
  return t.parts(ConstantFP::get(type, value));
}

/// Sets the sign by logic, which leaves a NaN's payload and a subnormal as they are.
Parts mask_sign(Translator& t, std::string_view logic, Type* type, Parts lanes, bool inverts) {
  const Shape& shape = t.shape(type);
  const Parts words = t.regrouped(lanes, shape.parts, shape.words);
  const int lane_bits = type->getScalarSizeInBits();
  return t.from_words(type, t.each(words.size(), [&](size_t i) {
    const bool has_sign = shape.words[i].end() % lane_bits == 0;
    const uint64_t sign = lane_bits == 16 ? 0x80008000 : uint64_t{has_sign} << (words[i].bits - 1);
    return t.code.make(words[i].bits, {logic, bit_type(words[i].bits)},
                       {words[i], constant(words[i].bits, inverts ? ~sign : sign)});
  }));
}

Parts change_sign(Translator& t, std::string_view name, Type* type, Parts lanes) {
  if (!one_of(type->getScalarType()->getTypeID(), Type::HalfTyID, Type::BFloatTyID, Type::FP128TyID,
              Type::X86_FP80TyID))
    return compute(t, {name}, format_of(t, type), {lanes});
  return mask_sign(t, name == "abs" ? "and" : "xor", type, lanes, name == "abs");
}

bool may_contract(const Translator& t, const Value& value) {
  return t.unit.options.contraction == Contraction::everywhere ||
         cast<FPMathOperator>(value).hasAllowContract();
}

/// The product that a sum can take in. One from another block would keep its factors alive.
const Instruction* fusable(const Translator& t, const Value* value) {
  const auto* product = dyn_cast<Instruction>(value);
  const bool fuses = product != nullptr && product->getOpcode() == Instruction::FMul &&
                     product->getParent() == t.current->getParent() && may_contract(t, *product);
  return fuses ? product : nullptr;
}

std::optional<Parts> fuse(Translator& t, const Operator& sum, Elem format) {
  const Instruction* left = fusable(t, sum.getOperand(0));
  const Instruction* right = fusable(t, sum.getOperand(1));
  if (left == nullptr && right == nullptr) return std::nullopt;
  const bool takes_left =
      right == nullptr || (left != nullptr && (left->hasOneUse() || !right->hasOneUse()));
  const Instruction* product = takes_left ? left : right;
  Parts factor = t.parts(product->getOperand(0)),
        addend = t.parts(sum.getOperand(takes_left ? 1 : 0));
  if (sum.getOpcode() == Instruction::FSub) {
    Parts& negated = takes_left ? addend : factor;
    negated = compute(t, {"neg", "", 70, 80}, format, {negated});
  }
  return compute(t, fused, format, {factor, t.parts(product->getOperand(1)), addend});
}

Parts add_or_multiply(Translator& t, const Operator& operation, Elem format) {
  const unsigned opcode = operation.getOpcode();
  const bool contracts = may_contract(t, operation);
  if (contracts && opcode != Instruction::FMul) {
    if (const auto result = fuse(t, operation, format)) return *result;
  }
  const Parts a = t.parts(operation.getOperand(0)), b = t.parts(operation.getOperand(1));
  if (format == bf16 && t.unit.sm >= 80 && t.unit.sm < 90) {
    Type* type = operation.getType();
    if (opcode == Instruction::FMul) return compute(t, fused, format, {a, b, splat(t, type, -0.0)});
    return compute(t, fused, format, {b, splat(t, type, opcode == Instruction::FAdd ? 1 : -1), a});
  }
  const std::string_view name = opcode == Instruction::FAdd   ? "add"
                                : opcode == Instruction::FSub ? "sub"
                                                              : "mul";
  return compute(t, {name, contracts ? "" : ".rn", 70, 90}, format, {a, b});
}

bool is_approximate_root(const Translator& t, const CallBase& root) {
  return !t.unit.options.exact_square_root.value_or(!root.hasApproxFunc());
}

Parts quotient(Translator& t, const Operator& operation, Elem format) {
  const bool is_loose = cast<FPMathOperator>(operation).hasApproxFunc();
  const Division precision =
      format == f64
          ? Division::ieee
          : t.unit.options.division.value_or(is_loose ? Division::approximate : Division::ieee);
  const Parts a = t.parts(operation.getOperand(0)), b = t.parts(operation.getOperand(1));
  const auto* dividend = dyn_cast<ConstantFP>(operation.getOperand(0));
  const bool is_reciprocal = dividend != nullptr && dividend->isExactlyValue(1.0);
  if (precision >= Division::ieee) {
    const SaveAndRestore flushes(t.flushes_f32, t.flushes_f32 && precision == Division::ieee);
    return is_reciprocal ? compute(t, {"rcp", ".rn"}, format, {b})
                         : compute(t, {"div", ".rn"}, format, {a, b});
  }
  if (!is_reciprocal) {
    return compute(t, {"div", precision == Division::approximate ? ".approx" : ".full"}, format,
                   {a, b});
  }
  const auto* root = dyn_cast<CallBase>(operation.getOperand(1));
  if (root != nullptr && root->getIntrinsicID() == Intrinsic::sqrt &&
      is_approximate_root(t, *root)) {
    return compute(t, {"rsqrt", ".approx"}, format, {t.parts(root->getArgOperand(0))});
  }
  return compute(t, {"rcp", ".approx"}, format, {b});
}

/// The exact remainder, by long division in f64: every step is a subtraction that does not round.
Operand remainder(Translator& t, Operand a, Operand b, Elem format) {
  Code& code = t.code;
  const auto number = [&](double value) {
    return real(code, constant(64, std::bit_cast<uint64_t>(value)), f64);
  };
  const auto test = [&](std::string_view relation, Operand x, Operand y) {
    return code.make(1, {"setp", relation, ".f64"}, {x, y});
  };
  const Operand dividend = code.in_register(convert_float(t, a, format, f64));
  const Operand divisor =
      code.make(64, {"abs.f64"}, {real(code, convert_float(t, b, format, f64), f64)});
  const Operand size = code.make(64, {"abs.f64"}, {dividend});
  const Operand is_defined = code.make(
      1, {"and.pred"}, {test(".gt", divisor, number(0)), test(".lt", size, number(INFINITY))});
  const Operand rest = code.fresh(64), step = code.fresh(64);
  const Label grow = code.fresh_label(), shrink = code.fresh_label(), done = code.fresh_label();
  code.copy(rest, choose(code, is_defined, size, number(NAN)));
  code.copy(step, divisor);
  code.jump_if(test(".ge", rest, step), false, done);
  code.place(grow);
  const Operand twice = code.make(64, {"add.rn.f64"}, {step, step});
  code.jump_if(test(".le", twice, rest), false, shrink);
  code.copy(step, twice);
  code.jump(grow);
  code.place(shrink);
  code.copy(rest, choose(code, test(".ge", rest, step), code.make(64, {"sub.rn.f64"}, {rest, step}),
                         rest));
  code.emit({"mul.rn.f64"}, {step, step, number(0.5)});
  code.jump_if(test(".ge", step, divisor), true, shrink);
  code.place(done);
  return convert_float(t, code.make(64, {"copysign.f64"}, {dividend, rest}), f64, format);
}

Operand compare_lane(Translator& t, CmpInst::Predicate predicate, Operand a, Operand b,
                     Elem format) {
  constexpr std::string_view relations[] = {"",     ".eq",  ".gt",  ".ge",  ".lt",
                                            ".le",  ".ne",  ".num", ".nan", ".equ",
                                            ".gtu", ".geu", ".ltu", ".leu", ".neu"};
  if (one_of(predicate, CmpInst::FCMP_FALSE, CmpInst::FCMP_TRUE))
    return constant(1, predicate == CmpInst::FCMP_TRUE);
  const Elem native = format == bf16 && t.unit.sm < 90 ? f32 : format;
  return t.code.make(1, {"setp", relations[predicate], flush(t, format), float_type(native)},
                     {real(t.code, convert_float(t, a, format, native), native),
                      real(t.code, convert_float(t, b, format, native), native)});
}

/// PTX's min and max order the zeros by sign, and prefer a number to a NaN unless told otherwise.
Parts extreme(Translator& t, std::string_view name, bool keeps_nan, Parts a, Parts b, Elem format) {
  const bool is_native = keeps_nan && format != f64 && t.unit.sm >= 80;
  const Parts result = compute(t, {name, "", 80, 80, is_native ? ".NaN" : ""}, format, {a, b});
  if (!keeps_nan || is_native) return result;
  return t.each(result.size(), [&](size_t i) {
    return choose(t.code, compare_lane(t, CmpInst::FCMP_UNO, a[i], b[i], format),
                  constant(bits(format), low_mask(bits(format) - 1)), result[i]);
  });
}

Parts round_to_integer(Translator& t, std::string_view rounding, Parts lanes, Elem format) {
  const Elem native = format == bf16 ? f32 : format;
  return t.each(lanes.size(), [&](size_t i) {
    const Operand whole = t.code.make(
        bits(native), {"cvt", rounding, flush(t, format), float_type(native), float_type(native)},
        {t.code.in_register(convert_float(t, lanes[i], format, native))});
    return convert_float(t, whole, native, format);
  });
}

Parts approximate(Translator& t, const CallBase& call, std::string_view name, bool is_allowed,
                  std::string_view remedy) {
  const Elem format = format_of(t, call.getType());
  if (format == f64 || !is_allowed) {
    t.fail("PTX only approximates {}, and not for double; {}call libdevice's __nv_ function",
           std::string_view(Intrinsic::getBaseName(call.getIntrinsicID())),
           format == f64 ? "" : remedy);
  }
  return compute(t, {name, ".approx"}, format, {t.parts(call.getArgOperand(0))});
}

}  // namespace

Parts float_arithmetic(Translator& t, const Operator& operation) {
  if (operation.getOpcode() == Instruction::FNeg) {
    return change_sign(t, "neg", operation.getType(), t.parts(operation.getOperand(0)));
  }
  const Elem format = format_of(t, operation.getType());
  if (operation.getOpcode() == Instruction::FDiv) return quotient(t, operation, format);
  if (operation.getOpcode() != Instruction::FRem) return add_or_multiply(t, operation, format);
  const Parts a = t.parts(operation.getOperand(0)), b = t.parts(operation.getOperand(1));
  return t.each(a.size(), [&](size_t i) { return remainder(t, a[i], b[i], format); });
}

Parts float_comparison(Translator& t, const FCmpInst& comparison) {
  const Elem format = format_of(t, comparison.getOperand(0)->getType());
  const Parts a = t.parts(comparison.getOperand(0)), b = t.parts(comparison.getOperand(1));
  return t.each(a.size(), [&](size_t i) {
    return compare_lane(t, comparison.getPredicate(), a[i], b[i], format);
  });
}

Parts float_intrinsic(Translator& t, const CallBase& call) {
  constexpr std::string_view mark_it = "mark the call 'afn', or ";
  Type* type = call.getType();
  const Parts a = t.parts(call.getArgOperand(0));
  if (call.getIntrinsicID() == Intrinsic::fabs) return change_sign(t, "abs", type, a);
  const Parts b = call.arg_size() > 1 ? t.parts(call.getArgOperand(1)) : a;
  const Elem format = format_of(t, type);
  switch (call.getIntrinsicID()) {
    case Intrinsic::fmuladd:
      if (t.unit.options.contraction == Contraction::strict) {
        const Parts product = compute(t, {"mul", ".rn", 70, 90}, format, {a, b});
        return compute(t, {"add", ".rn", 70, 90}, format,
                       {product, t.parts(call.getArgOperand(2))});
      }
      [[fallthrough]];
    case Intrinsic::fma: return compute(t, fused, format, {a, b, t.parts(call.getArgOperand(2))});
    case Intrinsic::nvvm_sqrt_f:
    case Intrinsic::sqrt:
      return compute(t, {"sqrt", format != f64 && is_approximate_root(t, call) ? ".approx" : ".rn"},
                     format, {a});
    case Intrinsic::copysign:
      return t.each(a.size(), [&](size_t i) {
        if (bits(format) > 16) {
          return t.code.make(bits(format), {"copysign", float_type(format)},
                             {real(t.code, b[i], format), real(t.code, a[i], format)});
        }
        return t.code.make(16, {"or.b16"},
                           {t.code.make(16, {"and.b16"}, {a[i], constant(16, 0x7fff)}),
                            t.code.make(16, {"and.b16"}, {b[i], constant(16, 0x8000)})});
      });
    case Intrinsic::canonicalize:
      return compute(t, {"mul", ".rn", 70, 90}, format, {a, splat(t, type, 1)});
    case Intrinsic::minnum:
    case Intrinsic::minimumnum: return extreme(t, "min", false, a, b, format);
    case Intrinsic::maxnum:
    case Intrinsic::maximumnum: return extreme(t, "max", false, a, b, format);
    case Intrinsic::minimum: return extreme(t, "min", true, a, b, format);
    case Intrinsic::maximum: return extreme(t, "max", true, a, b, format);
    case Intrinsic::floor: return round_to_integer(t, ".rmi", a, format);
    case Intrinsic::ceil: return round_to_integer(t, ".rpi", a, format);
    case Intrinsic::trunc: return round_to_integer(t, ".rzi", a, format);
    case Intrinsic::sin: return approximate(t, call, "sin", call.hasApproxFunc(), mark_it);
    case Intrinsic::cos: return approximate(t, call, "cos", call.hasApproxFunc(), mark_it);
    case Intrinsic::exp2: return approximate(t, call, "ex2", true, "");
    case Intrinsic::log2:
      return approximate(t, call, "lg2", call.hasApproxFunc() || t.unit.options.approximate_log2,
                         mark_it);
    case Intrinsic::tanh: {
      t.require("tanh", since(Chip::sm_75, ptx_isa(7, 0)));
      const SaveAndRestore has_no_ftz(t.flushes_f32, false);
      return approximate(t, call, "tanh", call.hasApproxFunc(), mark_it);
    }
    default: return round_to_integer(t, ".rni", a, format);
  }
}

}  // namespace warpmat::ptx
