// Integer arithmetic, comparisons, casts and selects. An integer that does not fill its register
// has anything above it, so it is widened before an instruction that would look there.
#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Operand logic(Code& code, unsigned opcode, Operand a, Operand b) {
  const std::string_view type = bit_type(a.bits);
  if (opcode == Instruction::Xor && b.is_constant() && b.value == -1) {
    return code.make(a.bits, {"not", type}, {a});
  }
  return code.make(a.bits, {Instruction::getOpcodeName(opcode), type}, {a, b});
}

Operand one_bit_arithmetic(Code& code, unsigned opcode, Operand a, Operand b) {
  switch (opcode) {
    case Instruction::Add:
    case Instruction::Sub: return logic(code, Instruction::Xor, a, b);
    case Instruction::Mul: return logic(code, Instruction::And, a, b);
    case Instruction::URem:
    case Instruction::SRem: return constant(1, 0);
    default: return a;  // only a shift by zero and a division by one are defined
  }
}

Operand arithmetic(Translator& t, const Operator& operation, Operand a, Operand b) {
  Code& code = t.code;
  const unsigned opcode = operation.getOpcode();
  const int bits = a.bits;
  if (bits == 1) return one_bit_arithmetic(code, opcode, a, b);
  switch (opcode) {
    case Instruction::Add: return code.make(bits, {"add", int_type(bits, true)}, {a, b});
    case Instruction::Sub: return code.make(bits, {"sub", int_type(bits, true)}, {a, b});
    case Instruction::Mul: return code.make(bits, {"mul.lo", int_type(bits, true)}, {a, b});
    case Instruction::Shl:
      return code.make(bits, {"shl", bit_type(bits)}, {a, resize(code, b, 32)});
    case Instruction::LShr:
    case Instruction::AShr: {
      const bool is_signed = opcode == Instruction::AShr;
      return code.make(bits, {"shr", int_type(bits, is_signed)},
                       {widen(code, a, is_signed), resize(code, b, 32)});
    }
    default: return divide(t, operation, a, b);
  }
}

/// The 32 bits that `value` is an extension of.
std::optional<Operand> narrow_source(Translator& t, const Value* value, bool is_signed) {
  if (const auto* number = dyn_cast<ConstantInt>(value)) {
    const bool fits =
        is_signed ? number->getValue().isSignedIntN(32) : number->getValue().isIntN(32);
    return fits ? std::optional(constant(32, number->getZExtValue())) : std::nullopt;
  }
  const auto* cast = dyn_cast<CastInst>(value);
  if (cast == nullptr || !cast->getSrcTy()->isIntegerTy(32)) return std::nullopt;
  const bool is_same =
      isa<SExtInst>(cast) ? is_signed : isa<ZExtInst>(cast) && (!is_signed || cast->hasNonNeg());
  return is_same ? std::optional(t.scalar(cast->getOperand(0))) : std::nullopt;
}

std::optional<Operand> widening_product(Translator& t, const Operator& product) {
  for (const bool is_signed : {false, true}) {
    const std::optional<Operand> a = narrow_source(t, product.getOperand(0), is_signed);
    if (!a) continue;
    std::optional<Operand> b;
    if (product.getOpcode() == Instruction::Mul) {
      b = narrow_source(t, product.getOperand(1), is_signed);
    } else if (const Operand shift = t.scalar(product.getOperand(1));
               shift.is_constant() && shift.unsigned_value() < 31) {
      b = constant(32, uint64_t{1} << shift.value);
    }
    if (b) return t.code.make(64, {"mul.wide", int_type(32, is_signed)}, {*a, *b});
  }
  return std::nullopt;
}

std::string_view relation(CmpInst::Predicate predicate) {
  constexpr std::string_view names[] = {".eq", ".ne", ".gt", ".ge", ".lt",
                                        ".le", ".gt", ".ge", ".lt", ".le"};
  return names[predicate - CmpInst::FIRST_ICMP_PREDICATE];
}

Operand compare_part(Code& code, CmpInst::Predicate predicate, Operand a, Operand b) {
  if (a.bits == 1 && ICmpInst::isEquality(predicate)) {
    const Operand differ = logic(code, Instruction::Xor, a, b);
    return predicate == CmpInst::ICMP_NE ? differ : code.make(1, {"not.pred"}, {differ});
  }
  if (a.space == b.space) {
    a = within_space(a);
    b = within_space(b);
  }
  const bool is_signed = ICmpInst::isSigned(predicate);
  const int bits = a.space != Space::generic ? 64 : register_bits(std::max<int>(a.bits, 16));
  return code.make(1, {"setp", relation(predicate), int_type(bits, is_signed)},
                   {resize(code, a, bits, is_signed), resize(code, b, bits, is_signed)});
}

/// An integer of any width in `result.size()` parts, cut or extended.
void resize_lane(Code& code, Parts from, std::span<Operand> result, Fields fields, bool is_signed) {
  std::optional<Operand> fill;
  for (size_t i = 0; i < result.size(); ++i) {
    if (i < from.size()) {
      result[i] = resize(code, from[i], fields[i].bits, is_signed);
      // A slice is cut out again for each use, which pays only for the lanes of a vector.
      if (result[i].is_register()) result[i] = code.plain(result[i]);
      continue;
    }
    if (!fill)
      fill = is_signed ? code.make(64, {"shr.s64"}, {result[i - 1], constant(32, 63)})
                       : constant(64, 0);
    result[i] = slice(code, *fill, 0, fields[i].bits);
  }
}

Operand count_bits(Code& code, Intrinsic::ID id, Operand value) {
  const int bits = value.bits, width = bits <= 32 ? 32 : 64;
  const std::string_view type = bit_type(width);
  value = resize(code, value, width);
  Operand count;
  if (id == Intrinsic::ctpop) {
    count = code.make(32, {"popc", type}, {value});
  } else if (id == Intrinsic::ctlz) {
    count = code.make(32, {"clz", type}, {value});
    if (bits < width) count = code.make(32, {"sub.s32"}, {count, constant(32, width - bits)});
  } else {
    if (bits < width)
      value = logic(code, Instruction::Or, value, constant(width, uint64_t{1} << bits));
    count = code.make(32, {"clz", type}, {code.make(width, {"brev", type}, {value})});
  }
  return resize(code, count, bits);
}

size_t lane_count(const Type* type) {
  const auto* vector = dyn_cast<FixedVectorType>(type);
  return vector != nullptr ? vector->getNumElements() : 1;
}

}  // namespace

Operand compare(Code& code, CmpInst::Predicate predicate, Parts a, Parts b) {
  if (a.size() == 1) return compare_part(code, predicate, a[0], b[0]);
  // A higher part decides, unless it is equal.
  const CmpInst::Predicate below_top = ICmpInst::getUnsignedPredicate(predicate);
  Operand result = compare_part(code, below_top, a[0], b[0]);
  for (size_t i = 1; i < a.size(); ++i) {
    const Operand own = compare_part(code, i + 1 < a.size() ? below_top : predicate, a[i], b[i]);
    if (ICmpInst::isEquality(predicate)) {
      result = logic(code, predicate == CmpInst::ICMP_EQ ? Instruction::And : Instruction::Or, own,
                     result);
    } else {
      result = choose(code, compare_part(code, CmpInst::ICMP_EQ, a[i], b[i]), result, own);
    }
  }
  return result;
}

Operand choose(Code& code, Operand condition, Operand if_true, Operand if_false) {
  if (condition.is_constant()) return condition.value != 0 ? if_true : if_false;
  if (if_true.is_undefined()) return if_false;
  if (if_false.is_undefined()) return if_true;
  if (if_true.bits == 1) {
    if (if_false.is_constant() && if_false.value == 0)
      return logic(code, Instruction::And, condition, if_true);
    if (if_true.is_constant() && if_true.value != 0)
      return logic(code, Instruction::Or, condition, if_false);
    const Operand taken = logic(code, Instruction::And, condition, if_true);
    const Operand otherwise = code.make(1, {"not.pred"}, {condition});
    return logic(code, Instruction::Or, taken, logic(code, Instruction::And, otherwise, if_false));
  }
  const bool share_space = if_true.space == if_false.space;
  const Operand a = code.plain(share_space ? within_space(if_true) : if_true);
  const Operand b = code.plain(share_space ? within_space(if_false) : if_false);
  Operand result = code.make(a.bits, {"selp", bit_type(a.bits)}, {a, b, condition});
  if (share_space) result.space = if_true.space;
  result.read_only = if_true.read_only && if_false.read_only;
  return result;
}

Parts integer_arithmetic(Translator& t, const Operator& operation) {
  const unsigned opcode = operation.getOpcode();
  Type* type = operation.getType();
  if (Instruction::isBitwiseLogicOp(opcode)) {
    const Parts a = t.words(operation.getOperand(0)), b = t.words(operation.getOperand(1));
    return t.from_words(
        type, t.each(a.size(), [&](size_t i) { return logic(t.code, opcode, a[i], b[i]); }));
  }
  if (type->isIntegerTy(64) && one_of(opcode, Instruction::Mul, Instruction::Shl)) {
    if (const auto product = widening_product(t, operation)) return t.keep(*product);
  }
  const Parts a = t.parts(operation.getOperand(0)), b = t.parts(operation.getOperand(1));
  const size_t size = a.size() / lane_count(type);
  if (size == 1)
    return t.each(a.size(), [&](size_t i) { return arithmetic(t, operation, a[i], b[i]); });
  const std::span<Operand> result = t.allocate(a.size());
  for (size_t i = 0; i < a.size(); i += size) {
    wide_arithmetic(t.code, opcode, a.subspan(i, size), b.subspan(i, size),
                    result.subspan(i, size));
  }
  return result;
}

Parts integer_comparison(Translator& t, const ICmpInst& comparison) {
  const Parts a = t.parts(comparison.getOperand(0)), b = t.parts(comparison.getOperand(1));
  const size_t lanes = lane_count(comparison.getType()), size = a.size() / lanes;
  return t.each(lanes, [&](size_t lane) {
    return compare(t.code, comparison.getPredicate(), a.subspan(lane * size, size),
                   b.subspan(lane * size, size));
  });
}

Parts integer_cast(Translator& t, const Operator& cast) {
  const Parts from = t.parts(cast.getOperand(0));
  const Fields fields = t.shape(cast.getType()).parts;
  const size_t lanes = lane_count(cast.getType());
  const size_t from_size = from.size() / lanes, size = fields.size() / lanes;
  const std::span<Operand> result = t.allocate(fields.size());
  for (size_t lane = 0; lane < lanes; ++lane) {
    resize_lane(t.code, from.subspan(lane * from_size, from_size),
                result.subspan(lane * size, size), fields, cast.getOpcode() == Instruction::SExt);
  }
  return result;
}

Parts select(Translator& t, const SelectInst& choice) {
  const Parts conditions = t.parts(choice.getCondition());
  const bool is_whole = conditions.size() == 1;
  const Parts a = is_whole ? t.words(choice.getTrueValue()) : t.parts(choice.getTrueValue());
  const Parts b = is_whole ? t.words(choice.getFalseValue()) : t.parts(choice.getFalseValue());
  const size_t size = a.size() / conditions.size();
  const Parts result =
      t.each(a.size(), [&](size_t i) { return choose(t.code, conditions[i / size], a[i], b[i]); });
  return is_whole ? t.from_words(choice.getType(), result) : result;
}

Parts integer_intrinsic(Translator& t, const CallBase& call) {
  Code& code = t.code;
  const Intrinsic::ID id = call.getIntrinsicID();
  const Parts a = t.parts(call.getArgOperand(0));
  const Parts b = call.arg_size() > 1 ? t.parts(call.getArgOperand(1)) : a;
  const Parts c = call.arg_size() > 2 ? t.parts(call.getArgOperand(2)) : a;
  const int bits = a[0].bits;
  return t.each(a.size(), [&](size_t i) {
    switch (id) {
      case Intrinsic::abs:
        return code.make(bits, {"abs", int_type(bits, true)}, {widen(code, a[i], true)});
      case Intrinsic::smin:
      case Intrinsic::smax:
      case Intrinsic::umin:
      case Intrinsic::umax: {
        const bool is_signed = one_of(id, Intrinsic::smin, Intrinsic::smax);
        return code.make(bits,
                         {one_of(id, Intrinsic::smin, Intrinsic::umin) ? "min" : "max",
                          int_type(bits, is_signed)},
                         {widen(code, a[i], is_signed), widen(code, b[i], is_signed)});
      }
      case Intrinsic::fshl: return code.make(32, {"shf.l.wrap.b32"}, {b[i], a[i], c[i]});
      case Intrinsic::fshr: return code.make(32, {"shf.r.wrap.b32"}, {b[i], a[i], c[i]});
      case Intrinsic::bitreverse: {
        const int width = bits <= 32 ? 32 : 64;
        const Operand reversed =
            code.make(width, {"brev", bit_type(width)}, {resize(code, a[i], width)});
        return slice(code, reversed, width - bits, bits);
      }
      default: return count_bits(code, id, a[i]);
    }
  });
}

}  // namespace warpmat::ptx
