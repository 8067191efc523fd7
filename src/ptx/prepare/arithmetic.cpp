// Intrinsics that are shorthand for a few ordinary instructions, at any width and lane by lane.
#include "ptx/prepare/expand.h"
#include "support/few.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Constant* number(const Value* like, int64_t value) {
  return ConstantInt::getSigned(like->getType(), value, /*ImplicitTrunc=*/true);
}

/// The wrapped result, and whether it is not the true one.
std::pair<Value*, Value*> checked(Builder& b, const BinaryOpIntrinsic& call) {
  Value *x = call.getLHS(), *y = call.getRHS();
  if (call.getBinaryOp() == Instruction::Mul) {
    Type* twice = x->getType()->getExtendedType();
    const auto widened = [&](Value* value) {
      return b.CreateIntCast(value, twice, call.isSigned());
    };
    Value* whole = b.CreateMul(widened(x), widened(y));
    Value* result = b.CreateTrunc(whole, x->getType());
    return {result, b.CreateICmpNE(widened(result), whole)};
  }
  const bool adds = call.getBinaryOp() == Instruction::Add;
  Value* result = b.CreateBinOp(call.getBinaryOp(), x, y);
  if (!call.isSigned()) return {result, adds ? b.CreateICmpULT(result, x) : b.CreateICmpULT(x, y)};
  return {result,
          b.CreateIsNeg(b.CreateAnd(b.CreateXor(result, x), b.CreateXor(y, adds ? result : x)))};
}

/// The extreme that has the sign of `x`.
Value* signed_limit(Builder& b, Value* x) {
  const unsigned bits = x->getType()->getScalarSizeInBits();
  return b.CreateXor(b.CreateAShr(x, bits - 1),
                     ConstantInt::get(x->getType(), APInt::getSignedMaxValue(bits)));
}

Value* saturating_shift(Builder& b, Value* x, Value* count, bool is_signed) {
  Value* result = b.CreateShl(x, count);
  Value* back = is_signed ? b.CreateAShr(result, count) : b.CreateLShr(result, count);
  return b.CreateSelect(b.CreateICmpEQ(back, x), result,
                        is_signed ? signed_limit(b, x) : number(x, -1));
}

Value* funnel_shift(Builder& b, Value* high, Value* low, Value* count, bool is_left) {
  const unsigned bits = high->getType()->getScalarSizeInBits();
  if (bits == 1) return is_left ? high : low;
  count =
      isPowerOf2_32(bits) ? b.CreateAnd(count, bits - 1) : b.CreateURem(count, number(count, bits));
  Value* rest = b.CreateSub(number(count, bits - 1), count);
  if (is_left)
    return b.CreateOr(b.CreateShl(high, count), b.CreateLShr(b.CreateLShr(low, 1), rest));
  return b.CreateOr(b.CreateLShr(low, count), b.CreateShl(b.CreateShl(high, 1), rest));
}

Value* saturating_conversion(Builder& b, Value* x, Type* type, bool is_signed) {
  const unsigned bits = type->getScalarSizeInBits();
  Value* result = is_signed ? b.CreateFPToSI(x, type) : b.CreateFPToUI(x, type);
  const auto clamp = [&](const APInt& limit, CmpInst::Predicate is_beyond) {
    APFloat bound(x->getType()->getScalarType()->getFltSemantics());
    bound.convertFromAPInt(limit, is_signed, APFloat::rmTowardZero);
    result = b.CreateSelect(b.CreateFCmp(is_beyond, x, ConstantFP::get(x->getType(), bound)),
                            ConstantInt::get(type, limit), result);
  };
  clamp(is_signed ? APInt::getSignedMinValue(bits) : APInt::getZero(bits), CmpInst::FCMP_OLT);
  clamp(is_signed ? APInt::getSignedMaxValue(bits) : APInt::getMaxValue(bits), CmpInst::FCMP_OGT);
  return b.CreateSelect(b.CreateFCmpUNO(x, x), Constant::getNullValue(type), result);
}

Value* round_half_away(Builder& b, Value* x) {
  Type* type = x->getType();
  Value* whole = b.CreateUnaryIntrinsic(Intrinsic::trunc, x);
  Value* goes_up = b.CreateFCmpOGE(b.CreateUnaryIntrinsic(Intrinsic::fabs, b.CreateFSub(x, whole)),
                                   ConstantFP::get(type, 0.5));
  return b.CreateFAdd(whole, b.CreateCopySign(b.CreateSelect(goes_up, ConstantFP::get(type, 1.0),
                                                             ConstantFP::get(type, 0.0)),
                                              x));
}

Value* is_in_class(Builder& b, Value* x, FPClassTest wanted) {
  const fltSemantics& format = x->getType()->getScalarType()->getFltSemantics();
  const unsigned bits = x->getType()->getScalarSizeInBits();
  Value* pattern = b.CreateBitCast(x, x->getType()->getWithNewType(b.getIntNTy(bits)));
  // Each class is a range of patterns, which ends where the next begins.
  const APInt infinity = APFloat::getInf(format).bitcastToAPInt(), sign = APInt::getSignMask(bits);
  const std::array<APInt, 7> starts{APInt(bits, 0),
                                    APInt(bits, 1),
                                    APFloat::getSmallestNormalized(format).bitcastToAPInt(),
                                    infinity,
                                    infinity + 1,
                                    APFloat::getQNaN(format).bitcastToAPInt(),
                                    sign};
  constexpr std::array positive{fcPosZero, fcPosSubnormal, fcPosNormal, fcPosInf, fcSNan, fcQNan};
  const bool ignores_sign = fneg(wanted) == wanted;
  if (ignores_sign) pattern = b.CreateAnd(pattern, ConstantInt::get(pattern->getType(), ~sign));
  Value* result = nullptr;
  for (const bool is_negative : {false, true}) {
    const FPClassTest classes = !is_negative ? wanted : ignores_sign ? fcNone : fneg(wanted);
    for (size_t first = 0, end = 0; first < positive.size(); first = end + 1) {
      for (end = first; end < positive.size() && (classes & positive[end]) != fcNone;) ++end;
      if (end == first) continue;
      Value* offset = b.CreateSub(
          pattern,
          ConstantInt::get(pattern->getType(), is_negative ? starts[first] | sign : starts[first]));
      Value* within = b.CreateICmpULT(
          offset, ConstantInt::get(pattern->getType(), starts[end] - starts[first]));
      result = result != nullptr ? b.CreateOr(result, within) : within;
    }
  }
  return result != nullptr ? result
                           : ConstantInt::getFalse(CmpInst::makeCmpResultType(x->getType()));
}

/// For the formats that PTX cannot compute with.
Value* with_sign_of(Builder& b, Value* x, Value* sign) {
  const unsigned bits = x->getType()->getScalarSizeInBits();
  Type* integer = x->getType()->getWithNewType(b.getIntNTy(bits));
  const APInt mask = APInt::getSignMask(bits);
  return b.CreateBitCast(b.CreateOr(b.CreateAnd(b.CreateBitCast(x, integer), ~mask),
                                    b.CreateAnd(b.CreateBitCast(sign, integer), mask)),
                         x->getType());
}

/// In double, by up to three factors, of which only the last can make a subnormal round.
Value* scale_by_power_of_two(Builder& b, Value* x, Value* exponent) {
  Type* real = x->getType()->getWithNewType(b.getDoubleTy());
  Type* integer = x->getType()->getWithNewType(b.getInt64Ty());
  exponent = b.CreateSExtOrTrunc(exponent, integer);
  const auto clamped = [&](int64_t lowest) {
    return b.CreateBinaryIntrinsic(
        Intrinsic::smin,
        b.CreateBinaryIntrinsic(Intrinsic::smax, exponent, number(exponent, lowest)),
        number(exponent, 1023));
  };
  Value* result = b.CreateFPExt(x, real);
  for (int factors = x->getType() == real ? 3 : 1; factors > 0; --factors) {
    Value* step = clamped(-1022);
    if (factors > 1)
      step = b.CreateSelect(b.CreateICmpSLT(exponent, number(exponent, -1022)),
                            number(exponent, -969), step);
    result = b.CreateFMul(
        result, b.CreateBitCast(b.CreateShl(b.CreateAdd(step, number(step, 1023)), 52), real));
    exponent = b.CreateSub(exponent, step);
  }
  return b.CreateFPTrunc(result, x->getType());
}

Value* fraction_and_exponent(Builder& b, Value* x, Type* type) {
  Type* real = x->getType()->getWithNewType(b.getDoubleTy());
  Value* wide = b.CreateFPExt(x, real);
  Value* is_tiny = is_in_class(b, wide, fcSubnormal);
  Value* normal = b.CreateSelect(is_tiny, b.CreateFMul(wide, ConstantFP::get(real, 0x1p64)), wide);
  Value* pattern = b.CreateBitCast(normal, real->getWithNewType(b.getInt64Ty()));
  Value* exponent =
      b.CreateSub(b.CreateAnd(b.CreateLShr(pattern, 52), 2047),
                  b.CreateSelect(is_tiny, number(pattern, 1086), number(pattern, 1022)));
  Value* fraction = b.CreateBitCast(
      b.CreateOr(b.CreateAnd(pattern, ~(uint64_t{2047} << 52)), uint64_t{1022} << 52), real);
  Value* is_special = is_in_class(b, wide, fcZero | fcInf | fcNan);
  return pair(b, type, b.CreateSelect(is_special, x, b.CreateFPTrunc(fraction, x->getType())),
              b.CreateSExtOrTrunc(b.CreateSelect(is_special, number(exponent, 0), exponent),
                                  type->getStructElementType(1)));
}

Value* constant_power(Builder& b, Value* x, const APInt& exponent) {
  Constant* one = ConstantFP::get(x->getType(), 1.0);
  Value* result = nullptr;
  for (APInt rest = exponent.abs(); !rest.isZero(); rest.lshrInPlace(1), x = b.CreateFMul(x, x)) {
    if (rest[0]) result = result != nullptr ? b.CreateFMul(result, x) : x;
  }
  if (result == nullptr) return one;
  return exponent.isNegative() ? b.CreateFDiv(one, result) : result;
}

/// The product or quotient `whole` of `x` and `y`, in their type.
Value* narrowed(Builder& b, Value* whole, Value* x, Value* y, bool is_signed, bool saturates) {
  Value* result = b.CreateTrunc(whole, x->getType());
  if (!saturates) return result;
  return b.CreateSelect(b.CreateICmpEQ(b.CreateIntCast(result, whole->getType(), is_signed), whole),
                        result, is_signed ? signed_limit(b, b.CreateXor(x, y)) : number(x, -1));
}

Value* fixed_point_product(Builder& b, Value* x, Value* y, uint64_t scale, bool is_signed,
                           bool saturates) {
  Type* twice = x->getType()->getExtendedType();
  Value* whole =
      b.CreateMul(b.CreateIntCast(x, twice, is_signed), b.CreateIntCast(y, twice, is_signed));
  whole = is_signed ? b.CreateAShr(whole, scale) : b.CreateLShr(whole, scale);
  return narrowed(b, whole, x, y, is_signed, saturates);
}

/// Rounded toward zero, which LLVM allows.
Value* fixed_point_quotient(Builder& b, Value* x, Value* y, uint64_t scale, bool is_signed,
                            bool saturates) {
  Type* twice = x->getType()->getExtendedType();
  Value* whole = b.CreateBinOp(is_signed ? Instruction::SDiv : Instruction::UDiv,
                               b.CreateShl(b.CreateIntCast(x, twice, is_signed), scale),
                               b.CreateIntCast(y, twice, is_signed));
  return narrowed(b, whole, x, y, is_signed, saturates);
}

/// A GPU has no exceptions and no rounding mode to change, so the ordinary instruction serves.
Value* unconstrained(Builder& b, const ConstrainedFPIntrinsic& call) {
  const RoundingMode rounding = call.getRoundingMode().value_or(RoundingMode::Dynamic);
  if (rounding != RoundingMode::Dynamic && rounding != RoundingMode::NearestTiesToEven)
    return nullptr;
  const SmallVector<Value*, 3> operands(call.arg_begin(),
                                        call.arg_begin() + call.getNonMetadataArgCount());
  const auto instruction = [&](unsigned opcode) {
    if (const auto* comparison = dyn_cast<ConstrainedFPCmpIntrinsic>(&call))
      return b.CreateFCmp(comparison->getPredicate(), operands[0], operands[1]);
    if (!Instruction::isCast(opcode)) return b.CreateNAryOp(opcode, operands);
    return b.CreateCast(static_cast<Instruction::CastOps>(opcode), operands[0], call.getType());
  };
  // NOLINTBEGIN(bugprone-branch-clone)
  switch (call.getIntrinsicID()) {
#define INSTRUCTION(name, arguments, rounds, id) \
  case Intrinsic::id: return instruction(Instruction::name);
#define FUNCTION(name, arguments, rounds, id) \
  case Intrinsic::id: return b.CreateIntrinsic(call.getType(), Intrinsic::name, operands);
#include <llvm/IR/ConstrainedOps.def>
    default: return nullptr;
  }
  // NOLINTEND(bugprone-branch-clone)
}

Value* carryless_product(Builder& b, Value* x, Value* y) {
  const unsigned bits = x->getType()->getScalarSizeInBits();
  Value* result = number(x, 0);
  for (unsigned bit = 0; bit < bits; ++bit)
    result = b.CreateXor(result, b.CreateMul(x, b.CreateAnd(y, APInt::getOneBitSet(bits, bit))));
  return result;
}

/// Whether PTX has the formats of the arguments, and each has the lanes of the result, which LLVM's
/// verifier does not always ask. If not, the translator says so.
bool has_ordinary_types(const IntrinsicInst& call) {
  const auto lanes = [](const Type* type) {
    if (type->isStructTy() && type->getStructNumElements() > 0)
      type = type->getStructElementType(0);
    return type->isVectorTy() ? cast<FixedVectorType>(type)->getNumElements() : 0;
  };
  return all_of(call.args(), [&](const Use& argument) {
    const Type* type = argument->getType();
    const unsigned index = argument.getOperandNo();
    const bool is_setting = type->isMetadataTy() || call.paramHasAttr(index, Attribute::ImmArg) ||
                            (index == 1 && one_of(call.getIntrinsicID(), Intrinsic::powi,
                                                  Intrinsic::experimental_constrained_powi));
    return is_setting || (lanes(type) == lanes(call.getType()) &&
                          (!type->isFPOrFPVectorTy() || type->getScalarSizeInBits() <= 64));
  });
}

}  // namespace

Value* expand_arithmetic(Builder& b, IntrinsicInst& call) {
  if (call.arg_empty()) return nullptr;
  Type* type = call.getType();
  const Intrinsic::ID id = call.getIntrinsicID();
  Value* x = call.getArgOperand(0);
  if (id == Intrinsic::is_constant) return b.getInt1(isa<ConstantData>(x));
  Value* y = call.arg_size() > 1 ? call.getArgOperand(1) : nullptr;
  const auto index = [&](int i) {
    return cast<ConstantInt>(call.getArgOperand(i))->getZExtValue();
  };
  const Type* element = x->getType()->getScalarType();
  if (id == Intrinsic::is_fpclass && element->isIEEELikeFPTy())
    return is_in_class(b, x, static_cast<FPClassTest>(index(1)));
  if (id == Intrinsic::copysign && (element->isFP128Ty() || element->isX86_FP80Ty()))
    return with_sign_of(b, x, y);
  if (!has_ordinary_types(call)) return nullptr;
  const bool fits_register = type->getScalarSizeInBits() > 1 && type->getScalarSizeInBits() <= 64;

  if (const auto* arithmetic = dyn_cast<BinaryOpIntrinsic>(&call)) {
    const auto [result, overflows] = checked(b, *arithmetic);
    if (isa<WithOverflowInst>(call)) return pair(b, type, result, overflows);
    return b.CreateSelect(
        overflows,
        arithmetic->isSigned() ? signed_limit(b, x) : number(x, id == Intrinsic::uadd_sat ? -1 : 0),
        result);
  }
  if (const auto* strict = dyn_cast<ConstrainedFPIntrinsic>(&call))
    return unconstrained(b, *strict);
  if (const auto* extreme = dyn_cast<MinMaxIntrinsic>(&call)) {
    return fits_register ? nullptr
                         : b.CreateSelect(b.CreateICmp(extreme->getPredicate(), x, y), x, y);
  }
  if (const auto* order = dyn_cast<CmpIntrinsic>(&call)) {
    return b.CreateSub(b.CreateZExt(b.CreateICmp(order->getGTPredicate(), x, y), type),
                       b.CreateZExt(b.CreateICmp(order->getLTPredicate(), x, y), type));
  }
  switch (id) {
    case Intrinsic::abs:
      return fits_register ? nullptr : b.CreateSelect(b.CreateIsNeg(x), b.CreateNeg(x), x);
    case Intrinsic::sshl_sat:
    case Intrinsic::ushl_sat: return saturating_shift(b, x, y, id == Intrinsic::sshl_sat);
    case Intrinsic::smul_fix: return fixed_point_product(b, x, y, index(2), true, false);
    case Intrinsic::umul_fix: return fixed_point_product(b, x, y, index(2), false, false);
    case Intrinsic::smul_fix_sat: return fixed_point_product(b, x, y, index(2), true, true);
    case Intrinsic::umul_fix_sat: return fixed_point_product(b, x, y, index(2), false, true);
    case Intrinsic::fshl:
    case Intrinsic::fshr:
      return type->isIntOrIntVectorTy(32)
                 ? nullptr
                 : funnel_shift(b, x, y, call.getArgOperand(2), id == Intrinsic::fshl);
    case Intrinsic::fptosi_sat:
    case Intrinsic::fptoui_sat:
      return saturating_conversion(b, x, type, id == Intrinsic::fptosi_sat);
    case Intrinsic::convert_to_fp16:
      return b.CreateBitCast(b.CreateFPTrunc(x, b.getHalfTy()), type);
    case Intrinsic::convert_from_fp16:
      return b.CreateFPExt(b.CreateBitCast(x, b.getHalfTy()), type);
    case Intrinsic::round: return round_half_away(b, x);
    case Intrinsic::lround:
    case Intrinsic::llround: return b.CreateFPToSI(round_half_away(b, x), type);
    case Intrinsic::lrint:
    case Intrinsic::llrint: return b.CreateFPToSI(b.CreateUnaryIntrinsic(Intrinsic::rint, x), type);
    case Intrinsic::ldexp: return scale_by_power_of_two(b, x, y);
    case Intrinsic::frexp: return fraction_and_exponent(b, x, type);
    case Intrinsic::powi:
      return isa<ConstantInt>(y) ? constant_power(b, x, cast<ConstantInt>(y)->getValue()) : nullptr;
    case Intrinsic::objectsize: return number(&call, index(1) != 0 ? 0 : -1);
    case Intrinsic::clmul: return carryless_product(b, x, y);
    case Intrinsic::udiv_fix:
    case Intrinsic::udiv_fix_sat:
    case Intrinsic::sdiv_fix:
    case Intrinsic::sdiv_fix_sat:
      return fixed_point_quotient(b, x, y, index(2),
                                  one_of(id, Intrinsic::sdiv_fix, Intrinsic::sdiv_fix_sat),
                                  one_of(id, Intrinsic::udiv_fix_sat, Intrinsic::sdiv_fix_sat));
    default: return nullptr;
  }
}

}  // namespace warpmat::ptx
