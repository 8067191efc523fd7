// Intrinsics that work across the lanes of a vector, or only on some of them.
#include <numeric>

#include "ptx/prepare/expand.h"
#include "support/few.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

unsigned lanes_of(const Value* vector) {
  return cast<FixedVectorType>(vector->getType())->getNumElements();
}

Value* active_lanes(Builder& b, Value* first, Value* end, Type* type) {
  const ElementCount lanes = cast<VectorType>(type)->getElementCount();
  Value* steps = b.CreateStepVector(VectorType::get(first->getType(), lanes));
  Value* left = b.CreateBinaryIntrinsic(Intrinsic::usub_sat, end, first);
  return b.CreateICmpULT(steps, b.CreateVectorSplat(lanes, left));
}

Value* combine(Builder& b, Intrinsic::ID reduction, Value* x, Value* y) {
  switch (reduction) {
    case Intrinsic::vector_reduce_add: return b.CreateAdd(x, y);
    case Intrinsic::vector_reduce_mul: return b.CreateMul(x, y);
    case Intrinsic::vector_reduce_and: return b.CreateAnd(x, y);
    case Intrinsic::vector_reduce_or: return b.CreateOr(x, y);
    case Intrinsic::vector_reduce_xor: return b.CreateXor(x, y);
    case Intrinsic::vector_reduce_fadd: return b.CreateFAdd(x, y);
    case Intrinsic::vector_reduce_fmul: return b.CreateFMul(x, y);
    case Intrinsic::vector_reduce_smax: return b.CreateBinaryIntrinsic(Intrinsic::smax, x, y);
    case Intrinsic::vector_reduce_smin: return b.CreateBinaryIntrinsic(Intrinsic::smin, x, y);
    case Intrinsic::vector_reduce_umax: return b.CreateBinaryIntrinsic(Intrinsic::umax, x, y);
    case Intrinsic::vector_reduce_umin: return b.CreateBinaryIntrinsic(Intrinsic::umin, x, y);
    case Intrinsic::vector_reduce_fmax: return b.CreateMaxNum(x, y);
    case Intrinsic::vector_reduce_fmin: return b.CreateMinNum(x, y);
    case Intrinsic::vector_reduce_fmaximum: return b.CreateMaximum(x, y);
    default: return b.CreateMinimum(x, y);
  }
}

Value* reduce(Builder& b, const IntrinsicInst& call) {
  Value* vector = call.getArgOperand(call.arg_size() - 1);
  Value* result = call.arg_size() == 2 ? call.getArgOperand(0) : nullptr;
  for (unsigned i = 0; i < lanes_of(vector); ++i) {
    Value* lane = b.CreateExtractElement(vector, i);
    result = result != nullptr ? combine(b, call.getIntrinsicID(), result, lane) : lane;
  }
  return result;
}

/// Moves as many lanes as `span` has from one vector into another.
Value* move_lanes(Builder& b, Value* to, uint64_t to_first, Value* from, uint64_t from_first,
                  const Type* span) {
  for (unsigned i = 0; i < cast<FixedVectorType>(span)->getNumElements(); ++i) {
    to = b.CreateInsertElement(to, b.CreateExtractElement(from, from_first + i), to_first + i);
  }
  return to;
}

/// Lane i of the result is lane `source(i)` of `first` and `second` end to end.
Value* gathered(Builder& b, Value* first, Value* second, function_ref<Value*(Value*)> source) {
  SmallVector<int> all(2 * lanes_of(first));
  std::iota(all.begin(), all.end(), 0);
  Value* both = b.CreateShuffleVector(first, second, all);
  Value* result = PoisonValue::get(first->getType());
  for (unsigned i = 0; i < lanes_of(first); ++i)
    result = b.CreateInsertElement(result, b.CreateExtractElement(both, source(b.getInt32(i))), i);
  return result;
}

Value* compressed(Builder& b, Value* vector, Value* mask, Value* result) {
  Value* next = b.getInt32(0);
  for (unsigned i = 0; i < lanes_of(vector); ++i) {
    Value* is_kept = b.CreateExtractElement(mask, i);
    result = b.CreateSelect(
        is_kept, b.CreateInsertElement(result, b.CreateExtractElement(vector, i), next), result);
    next = b.CreateAdd(next, b.CreateZExt(is_kept, b.getInt32Ty()));
  }
  return result;
}

Value* interleaved(Builder& b, const CallBase& call) {
  Value* result = PoisonValue::get(call.getType());
  for (unsigned i = 0, ways = call.arg_size(); i < lanes_of(result); ++i)
    result = b.CreateInsertElement(
        result, b.CreateExtractElement(call.getArgOperand(i % ways), i / ways), i);
  return result;
}

Value* deinterleaved(Builder& b, Value* vector, Type* parts) {
  Value* result = PoisonValue::get(parts);
  for (unsigned part = 0, ways = parts->getStructNumElements(); part < ways; ++part) {
    SmallVector<int> lanes;
    for (unsigned i = part; i < lanes_of(vector); i += ways) lanes.push_back(static_cast<int>(i));
    result = b.CreateInsertValue(result, b.CreateShuffleVector(vector, lanes), part);
  }
  return result;
}

/// The number of the first lane of `mask` that is set, or `otherwise`.
Value* first_set(Builder& b, Value* mask, Value* otherwise) {
  for (unsigned i = lanes_of(mask); i-- > 0;) {
    otherwise = b.CreateSelect(
        b.CreateExtractElement(mask, i),
        ConstantInt::get(otherwise->getType(), i, false, /*ImplicitTrunc=*/true), otherwise);
  }
  return otherwise;
}

Value* last_active(Builder& b, Value* vector, Value* mask, Value* result) {
  for (unsigned i = 0; i < lanes_of(vector); ++i)
    result =
        b.CreateSelect(b.CreateExtractElement(mask, i), b.CreateExtractElement(vector, i), result);
  return result;
}

Value* matches(Builder& b, Value* vector, Value* wanted, Value* mask) {
  Value* found = Constant::getNullValue(mask->getType());
  for (unsigned i = 0; i < lanes_of(wanted); ++i) {
    Value* one = b.CreateVectorSplat(lanes_of(vector), b.CreateExtractElement(wanted, i));
    found = b.CreateOr(b.CreateICmpEQ(vector, one), found);
  }
  return b.CreateAnd(found, mask);
}

/// Adds a long vector, piece by piece, to a short one.
Value* partial_sums(Builder& b, Intrinsic::ID addition, Value* sums, Value* terms) {
  Type* type = sums->getType();
  if (!type->isVectorTy() || !terms->getType()->isVectorTy() ||
      terms->getType()->getScalarType() != type->getScalarType() ||
      !(addition == Intrinsic::vector_reduce_add ? type->isIntOrIntVectorTy()
                                                 : type->isFPOrFPVectorTy()))
    return nullptr;
  for (unsigned first = 0; first < lanes_of(terms); first += lanes_of(sums))
    sums = combine(b, addition, sums, move_lanes(b, PoisonValue::get(type), 0, terms, first, type));
  return sums;
}

/// The lanes that start before the one access reaches the other.
Value* independent_lanes(Builder& b, const IntrinsicInst& call) {
  if (!call.getType()->isIntOrIntVectorTy(1)) return nullptr;
  const auto address = [&](int i) {
    return b.CreatePtrToInt(call.getArgOperand(i), b.getInt64Ty());
  };
  Value* distance = b.CreateSub(address(1), address(0));
  if (call.getIntrinsicID() == Intrinsic::loop_dependence_raw_mask)
    distance = b.CreateBinaryIntrinsic(Intrinsic::abs, distance, b.getFalse());
  const unsigned lanes = lanes_of(&call);
  Value* starts = b.CreateMul(b.CreateStepVector(FixedVectorType::get(b.getInt64Ty(), lanes)),
                              b.CreateVectorSplat(lanes, call.getArgOperand(2)));
  return b.CreateOr(b.CreateICmpSLT(starts, b.CreateVectorSplat(lanes, distance)),
                    b.CreateVectorSplat(lanes, b.CreateICmpSLE(distance, b.getInt64(0))));
}

/// The end of the first vector's enabled lanes, and then the second vector.
Value* spliced(Builder& b, const VPIntrinsic& call) {
  Value *offset = call.getArgOperand(2), *length = call.getArgOperand(4);
  Value* first = b.CreateSelect(b.CreateIsNeg(offset), b.CreateAdd(length, offset), offset);
  Value* gap = b.CreateSub(b.getInt32(lanes_of(&call)), length);
  return gathered(b, call.getArgOperand(0), call.getArgOperand(1), [&](Value* lane) {
    Value* source = b.CreateAdd(first, lane);
    return b.CreateSelect(b.CreateICmpULT(source, length), source, b.CreateAdd(source, gap));
  });
}

/// Only the first lane may fault, and PTX cannot try an address, so that is the only one loaded.
Value* load_first_lane(Builder& b, const VPIntrinsic& call) {
  Value* count =
      b.CreateBinaryIntrinsic(Intrinsic::umin, call.getVectorLengthParam(), b.getInt32(1));
  CallInst* lanes = b.CreateIntrinsic(call.getType()->getStructElementType(0), Intrinsic::vp_load,
                                      {call.getArgOperand(0), call.getMaskParam(), count});
  lanes->addParamAttr(
      0, Attribute::getWithAlignment(b.getContext(), call.getParamAlign(0).valueOrOne()));
  return pair(b, call.getType(), lanes, count);
}

/// A load or store of vector predication, as one of the masked intrinsics.
Value* predicated_access(Builder& b, const VPIntrinsic& call, Value* enabled) {
  Value *pointer = call.getMemoryPointerParam(), *data = call.getMemoryDataParam();
  auto* type = cast<VectorType>(data != nullptr ? data->getType() : call.getType());
  const bool is_strided = one_of(call.getIntrinsicID(), Intrinsic::experimental_vp_strided_load,
                                 Intrinsic::experimental_vp_strided_store);
  if (is_strided) {
    Value* stride =
        b.CreateSExtOrTrunc(call.getArgOperand(data != nullptr ? 2 : 1), b.getInt64Ty());
    Value* steps = b.CreateStepVector(VectorType::get(stride->getType(), type));
    pointer =
        b.CreatePtrAdd(pointer, b.CreateMul(steps, b.CreateVectorSplat(lanes_of(steps), stride)));
  }
  const Align alignment = call.getPointerAlignment().value_or(
      call.getDataLayout().getABITypeAlign(type->getElementType()));
  if (pointer->getType()->isVectorTy()) {
    return data != nullptr ? b.CreateMaskedScatter(data, pointer, alignment, enabled)
                           : b.CreateMaskedGather(type, pointer, alignment, enabled);
  }
  return data != nullptr ? b.CreateMaskedStore(data, pointer, alignment, enabled)
                         : b.CreateMaskedLoad(type, pointer, alignment, enabled);
}

/// LLVM's verifier lets most of these intrinsics take any vector.
bool has_fitting_elements(const VPIntrinsic& call) {
  using enum Instruction::BinaryOps;
  const Type* element = call.getArgOperand(0)->getType()->getScalarType();
  const auto is_for_floats = [&](bool is) {
    return is ? element->isFloatingPointTy() : element->isIntegerTy();
  };
  if (isa<VPCastIntrinsic>(call)) return true;
  if (const auto* comparison = dyn_cast<VPCmpIntrinsic>(&call))
    return CmpInst::isFPPredicate(comparison->getPredicate()) == element->isFloatingPointTy();
  if (isa<VPReductionIntrinsic>(call))
    return is_for_floats(call.getCalledFunction()->getName().contains("reduce.f"));
  if (const std::optional<unsigned> opcode = call.getFunctionalOpcode())
    return is_for_floats(one_of(*opcode, Instruction::FNeg, FAdd, FSub, FMul, FDiv, FRem));
  const std::optional<unsigned> function = call.getFunctionalIntrinsicID();
  if (!function || (function == Intrinsic::bswap && element->getScalarSizeInBits() % 16 != 0))
    return false;
  const ArrayRef<Type*> operands = call.getFunctionType()->params().drop_back(2);
  SmallVector<Type*> overloads;
  return Intrinsic::getIntrinsicSignature(
      *function, FunctionType::get(call.getType(), operands, false), overloads);
}

/// Lanes that are not enabled are poison, and PTX traps on nothing, so most just drop their mask.
Value* unpredicated(Builder& b, const VPIntrinsic& call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  if (id == Intrinsic::experimental_vp_splice) return spliced(b, call);
  if (id == Intrinsic::vp_load_ff) return load_first_lane(b, call);
  Value *length = call.getVectorLengthParam(), *mask = call.getMaskParam();
  const bool only_moves = VPIntrinsic::getMemoryPointerParamPos(id) ||
                          one_of(id, Intrinsic::vp_select, Intrinsic::vp_merge,
                                 Intrinsic::vp_cttz_elts, Intrinsic::experimental_vp_reverse);
  // Nothing may be written for a call that stays, or it would be written in every round.
  if (!only_moves && !has_fitting_elements(call)) return nullptr;
  if (mask == nullptr) mask = argument(0);  // of select and merge
  Value* enabled = b.CreateAnd(mask, active_lanes(b, b.getInt32(0), length, mask->getType()));
  const Builder::FastMathFlagGuard restored(b);
  if (isa<FPMathOperator>(call)) b.setFastMathFlags(call.getFastMathFlags());

  switch (id) {
    case Intrinsic::vp_select:
    case Intrinsic::vp_merge: return b.CreateSelect(enabled, argument(1), argument(2));
    case Intrinsic::vp_cttz_elts:
      return first_set(b, b.CreateAnd(enabled, b.CreateIsNotNull(argument(0))),
                       b.CreateZExtOrTrunc(length, call.getType()));
    case Intrinsic::experimental_vp_reverse:
      return gathered(b, argument(0), argument(0),
                      [&](Value* lane) { return b.CreateAdd(length, b.CreateNot(lane)); });
    default: break;
  }
  if (VPIntrinsic::getMemoryPointerParamPos(id)) return predicated_access(b, call, enabled);
  if (const auto* comparison = dyn_cast<VPCmpIntrinsic>(&call))
    return b.CreateCmp(comparison->getPredicate(), argument(0), argument(1));
  const std::optional<unsigned> function = call.getFunctionalIntrinsicID();
  if (isa<VPReductionIntrinsic>(call)) {
    Value* total = argument(0);
    for (unsigned i = 0; i < lanes_of(mask); ++i) {
      Value* more = combine(b, *function, total, b.CreateExtractElement(argument(1), i));
      total = b.CreateSelect(b.CreateExtractElement(enabled, i), more, total);
    }
    return total;
  }
  const SmallVector<Value*> operands(call.arg_begin(), call.arg_end() - 2);
  const std::optional<unsigned> opcode = call.getFunctionalOpcode();
  if (!opcode) return b.CreateIntrinsic(call.getType(), *function, operands);
  if (!Instruction::isCast(*opcode)) return b.CreateNAryOp(*opcode, operands);
  return b.CreateCast(static_cast<Instruction::CastOps>(*opcode), operands[0], call.getType());
}

}  // namespace

Value* expand_vectors(Builder& b, IntrinsicInst& call) {
  if (const auto* predicated = dyn_cast<VPIntrinsic>(&call)) return unpredicated(b, *predicated);
  Type* type = call.getType();
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  const auto number = [&](unsigned i) { return cast<ConstantInt>(argument(i))->getZExtValue(); };
  switch (call.getIntrinsicID()) {
    case Intrinsic::stepvector: return b.CreateStepVector(type);
    case Intrinsic::vector_reverse: return b.CreateVectorReverse(argument(0));
    case Intrinsic::vector_splice_left:
    case Intrinsic::vector_splice_right: {
      const bool is_left = call.getIntrinsicID() == Intrinsic::vector_splice_left;
      Value* first = is_left ? argument(2) : b.CreateSub(b.getInt32(lanes_of(&call)), argument(2));
      return gathered(b, argument(0), argument(1),
                      [&](Value* lane) { return b.CreateAdd(first, lane); });
    }
    case Intrinsic::vector_extract:
      return move_lanes(b, PoisonValue::get(type), 0, argument(0), number(1), type);
    case Intrinsic::vector_insert:
      return move_lanes(b, argument(0), number(2), argument(1), 0, argument(1)->getType());
    case Intrinsic::get_active_lane_mask: return active_lanes(b, argument(0), argument(1), type);
    case Intrinsic::experimental_vector_compress:
      return compressed(b, argument(0), argument(1), argument(2));
    case Intrinsic::experimental_vector_extract_last_active:
      return last_active(b, argument(0), argument(1), argument(2));
    case Intrinsic::experimental_vector_match:
      return matches(b, argument(0), argument(1), argument(2));
    case Intrinsic::vector_partial_reduce_add:
      return partial_sums(b, Intrinsic::vector_reduce_add, argument(0), argument(1));
    case Intrinsic::vector_partial_reduce_fadd:
      return partial_sums(b, Intrinsic::vector_reduce_fadd, argument(0), argument(1));
    case Intrinsic::loop_dependence_raw_mask:
    case Intrinsic::loop_dependence_war_mask: return independent_lanes(b, call);
    case Intrinsic::experimental_cttz_elts:
      if (type->isVectorTy()) return nullptr;
      return first_set(b, b.CreateIsNotNull(argument(0)),
                       ConstantInt::get(type, lanes_of(argument(0)), false, true));
    case Intrinsic::experimental_get_vector_length: {
      if (number(2) != 0) return nullptr;  // scalable
      const unsigned bits = std::max(argument(0)->getType()->getIntegerBitWidth(), 32U);
      Value* count = b.CreateZExt(argument(0), b.getIntNTy(bits));
      return b.CreateTrunc(
          b.CreateBinaryIntrinsic(Intrinsic::umin, count, b.getIntN(bits, number(1))), type);
    }
    default: break;
  }
  const StringRef name = call.getCalledFunction()->getName();
  if (name.starts_with("llvm.vector.interleave")) return interleaved(b, call);
  if (name.starts_with("llvm.vector.deinterleave")) return deinterleaved(b, argument(0), type);
  return name.starts_with("llvm.vector.reduce.") ? reduce(b, call) : nullptr;
}

}  // namespace warpmat::ptx
