// What the translator does only up to 64 bits, in terms of what it does at any width.
#include "ptx/prepare/expand.h"
#include "support/few.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// The same instruction for each lane of its vectors.
Value* lane_by_lane(Builder& b, Instruction& instruction) {
  auto* type = cast<FixedVectorType>(instruction.getType());
  auto* call = dyn_cast<IntrinsicInst>(&instruction);
  Value* result = PoisonValue::get(type);
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    SmallVector<Value*, 2> operands;
    for (Value* whole : call != nullptr ? call->args() : instruction.operands()) {
      operands.push_back(whole->getType()->isVectorTy() ? b.CreateExtractElement(whole, lane)
                                                        : whole);
    }
    Value* one = call != nullptr
                     ? b.CreateIntrinsic(type->getElementType(), call->getIntrinsicID(), operands)
                 : instruction.isCast() ? b.CreateCast(cast<CastInst>(instruction).getOpcode(),
                                                       operands[0], type->getElementType())
                                        : b.CreateNAryOp(instruction.getOpcode(), operands);
    result = b.CreateInsertElement(result, one, lane);
  }
  return result;
}

/// A shift by each power of two in the count.
Value* variable_shift(Builder& b, BinaryOperator& shift) {
  Value* result = shift.getOperand(0);
  Value* count = b.CreateTrunc(shift.getOperand(1), b.getInt32Ty());
  for (unsigned step = 1; step < shift.getType()->getIntegerBitWidth(); step *= 2) {
    Value* moved =
        b.CreateBinOp(shift.getOpcode(), result, ConstantInt::get(shift.getType(), step));
    result = b.CreateSelect(b.CreateIsNotNull(b.CreateAnd(count, step)), moved, result);
  }
  return result;
}

Value* count_or_reverse(Builder& b, Intrinsic::ID id, Value* value) {
  Type* type = value->getType();
  const unsigned bits = type->getIntegerBitWidth(), count = divideCeil(bits, 64),
                 spare = 64 * count - bits;
  Type* padded = b.getIntNTy(64 * count);
  Value* limbs =
      b.CreateBitCast(b.CreateZExt(value, padded), FixedVectorType::get(b.getInt64Ty(), count));
  if (id == Intrinsic::ctpop)
    return b.CreateZExt(b.CreateAddReduce(b.CreateUnaryIntrinsic(id, limbs)), type);
  if (id == Intrinsic::bitreverse) {
    Value* reversed =
        b.CreateBitCast(b.CreateVectorReverse(b.CreateUnaryIntrinsic(id, limbs)), padded);
    return b.CreateTrunc(b.CreateLShr(reversed, spare), type);
  }
  // The last limb to be looked at that is not zero decides.
  const bool leads = id == Intrinsic::ctlz;
  Value* zeros = b.getInt64(bits);
  for (unsigned before = count; before-- > 0;) {
    Value* limb = b.CreateExtractElement(limbs, leads ? count - 1 - before : before);
    Value* own = b.CreateAdd(b.CreateBinaryIntrinsic(id, limb, b.getFalse()),
                             b.getInt64(int64_t{64} * before - (leads ? spare : 0)));
    zeros = b.CreateSelect(b.CreateIsNotNull(limb), own, zeros);
  }
  return b.CreateZExt(zeros, type);
}

/// Rounds the top 64 bits, the last of which says whether anything is below, and scales.
Value* to_float(Builder& b, Value* value, Type* type, bool is_signed) {
  Type* wide = value->getType();
  Value* is_negative = is_signed ? b.CreateIsNeg(value) : b.getFalse();
  Value* size = b.CreateSelect(is_negative, b.CreateNeg(value), value);
  Value* zeros =
      b.CreateTrunc(b.CreateBinaryIntrinsic(Intrinsic::ctlz, size, b.getFalse()), b.getInt64Ty());
  Value* excess = b.CreateBinaryIntrinsic(Intrinsic::usub_sat,
                                          b.getInt64(wide->getIntegerBitWidth() - 64), zeros);
  Value* top = b.CreateLShr(size, b.CreateZExt(excess, wide));
  Value* is_inexact = b.CreateICmpNE(b.CreateShl(top, b.CreateZExt(excess, wide)), size);
  Value* rounded = b.CreateUIToFP(
      b.CreateOr(b.CreateTrunc(top, b.getInt64Ty()), b.CreateZExt(is_inexact, b.getInt64Ty())),
      type);
  Value* result = b.CreateLdexp(rounded, b.CreateTrunc(excess, b.getInt32Ty()));
  return b.CreateSelect(is_negative, b.CreateFNeg(result), result);
}

Value* from_float(Builder& b, Value* value, Type* wide) {
  Value* bits = b.CreateBitCast(b.CreateFPExt(value, b.getDoubleTy()), b.getInt64Ty());
  Value* exponent = b.CreateSub(b.CreateAnd(b.CreateLShr(bits, 52), 2047), b.getInt64(1075));
  Value* digits = b.CreateOr(b.CreateAnd(bits, maskTrailingOnes<uint64_t>(52)), uint64_t{1} << 52);
  Value* lowered = b.CreateLShr(
      digits, b.CreateBinaryIntrinsic(Intrinsic::umin, b.CreateNeg(exponent), b.getInt64(63)));
  Value* raised = b.CreateShl(b.CreateZExt(digits, wide), b.CreateZExt(exponent, wide));
  Value* size = b.CreateSelect(b.CreateIsNeg(exponent), b.CreateZExt(lowered, wide), raised);
  return b.CreateSelect(b.CreateIsNeg(bits), b.CreateNeg(size), size);
}

}  // namespace

bool is_wide(const Instruction& instruction) {
  const auto has_over_64 = [](const Type* type) {
    return type->isIntOrIntVectorTy() && type->getScalarSizeInBits() > 64;
  };
  return has_over_64(instruction.getType()) || has_over_64(instruction.getOperand(0)->getType());
}

Value* expand_wide(Builder& b, Instruction& instruction) {
  const auto* call = dyn_cast<IntrinsicInst>(&instruction);
  const bool counts =
      call != nullptr && one_of(call->getIntrinsicID(), Intrinsic::ctpop, Intrinsic::ctlz,
                                Intrinsic::cttz, Intrinsic::bitreverse);
  if (!counts && !instruction.isBinaryOp() && !instruction.isCast()) return nullptr;
  Type* type = instruction.getType();
  Value* first = instruction.getOperand(0);
  if (type->isVectorTy()) return lane_by_lane(b, instruction);
  if (counts) return count_or_reverse(b, call->getIntrinsicID(), first);
  if (instruction.isShift()) {
    return isa<ConstantInt>(instruction.getOperand(1))
               ? nullptr
               : variable_shift(b, cast<BinaryOperator>(instruction));
  }
  // A format that PTX lacks is left for the translator to report.
  if (std::min(type->getScalarSizeInBits(), first->getType()->getScalarSizeInBits()) > 64)
    return nullptr;
  return type->isIntegerTy() ? from_float(b, first, type)
                             : to_float(b, first, type, isa<SIToFPInst>(instruction));
}

}  // namespace warpmat::ptx
