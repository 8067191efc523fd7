// Block copies and the atomics that PTX lacks, as loads, stores and loops.
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "ptx/prepare/detour.h"
#include "support/few.h"
#include "target/space.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

constexpr uint64_t longest_unrolled = 128;

Value* load_relaxed(Builder& b, Type* type, Value* pointer, Align alignment,
                    SyncScope::ID scope = SyncScope::System) {
  LoadInst* load = b.CreateAlignedLoad(type, pointer, alignment);
  load->setAtomic(AtomicOrdering::Monotonic, scope);
  return load;
}

/// Visits the offsets of a move in the order in which it reads each before it overwrites it.
void for_overlapping(Builder& b, const AnyMemTransferInst& move, Value* size, uint64_t step,
                     function_ref<void(Value*)> visit) {
  const auto generic = [&](Value* pointer) { return b.CreateAddrSpaceCast(pointer, b.getPtrTy()); };
  Value* goes_down = b.CreateICmpUGT(generic(move.getRawDest()), generic(move.getRawSource()));
  Value* last = b.CreateSub(size, b.getInt64(step));
  for_offsets(b, b.getInt64(0), size, step, [&](Value* offset) {
    visit(b.CreateSelect(goes_down, b.CreateSub(last, offset), offset));
  });
}

Value* block_operation(Builder& b, MemIntrinsic& call) {
  auto* transfer = dyn_cast<MemTransferInst>(&call);
  const Align to_alignment = call.getDestAlign().valueOrOne();
  const Align from_alignment =
      transfer != nullptr ? transfer->getSourceAlign().valueOrOne() : to_alignment;
  // `granule` divides the offset.
  const auto move = [&](Value* offset, uint64_t granule, uint64_t bytes) {
    Value* data =
        transfer == nullptr
            ? b.CreateVectorSplat(bytes, cast<MemSetInst>(call).getValue())
            : b.CreateAlignedLoad(FixedVectorType::get(b.getInt8Ty(), bytes),
                                  b.CreatePtrAdd(transfer->getRawSource(), offset),
                                  commonAlignment(from_alignment, granule), call.isVolatile());
    b.CreateAlignedStore(data, b.CreatePtrAdd(call.getRawDest(), offset),
                         commonAlignment(to_alignment, granule), call.isVolatile());
  };

  Value* zero = b.getInt64(0);
  Value* size = b.CreateZExtOrTrunc(call.getLength(), b.getInt64Ty());
  const auto* fixed = dyn_cast<ConstantInt>(size);
  uint64_t step = std::min({to_alignment, from_alignment, Align(16)}).value();
  if (fixed != nullptr && fixed->getZExtValue() <= longest_unrolled) {
    if (!fixed->isZero()) move(zero, 0, fixed->getZExtValue());
  } else if (isa<MemMoveInst>(call)) {
    step = fixed != nullptr ? MinAlign(step, fixed->getZExtValue()) : 1;
    for_overlapping(b, cast<AnyMemTransferInst>(call), size, step,
                    [&](Value* offset) { move(offset, step, step); });
  } else {
    Value* bulk = b.CreateAnd(size, -step);
    for_offsets(b, zero, bulk, step, [&](Value* offset) { move(offset, step, step); });
    if (fixed == nullptr && step > 1) {
      for_offsets(b, bulk, size, 1, [&](Value* offset) { move(offset, 1, 1); });
    } else if (fixed != nullptr && fixed->getZExtValue() % step != 0) {
      move(bulk, step, fixed->getZExtValue() % step);
    }
  }
  return &call;
}

/// Element by element, each with an atomic access.
Value* atomic_block_operation(Builder& b, AnyMemIntrinsic& call) {
  const uint64_t step = call.getElementSizeInBytes();
  if (step > 16) return nullptr;
  auto* transfer = dyn_cast<AnyMemTransferInst>(&call);
  Type* element = b.getIntNTy(8 * step);
  Value* size = b.CreateZExtOrTrunc(call.getLength(), b.getInt64Ty());
  const auto move = [&](Value* offset) {
    Value* data =
        transfer != nullptr
            ? load_relaxed(b, element, b.CreatePtrAdd(transfer->getRawSource(), offset),
                           Align(step))
            : b.CreateBitCast(b.CreateVectorSplat(step, cast<AnyMemSetInst>(call).getValue()),
                              element);
    b.CreateAlignedStore(data, b.CreatePtrAdd(call.getRawDest(), offset), Align(step))
        ->setAtomic(AtomicOrdering::Monotonic);
  };
  if (isa<AnyMemMoveInst>(call)) {
    for_overlapping(b, *transfer, size, step, move);
  } else {
    for_offsets(b, b.getInt64(0), size, step, move);
  }
  return &call;
}

Value* fill_with_pattern(Builder& b, IntrinsicInst& call) {
  Value *pattern = call.getArgOperand(1), *count = call.getArgOperand(2);
  if (count->getType()->isVectorTy()) return nullptr;
  const Align alignment =
      commonAlignment(call.getParamAlign(0).valueOrOne(),
                      call.getDataLayout().getTypeAllocSize(pattern->getType()));
  for_offsets(b, b.getInt64(0), b.CreateZExtOrTrunc(count, b.getInt64Ty()), 1, [&](Value* index) {
    b.CreateAlignedStore(pattern, b.CreateGEP(pattern->getType(), call.getArgOperand(0), index),
                         alignment, cast<MemSetPatternInst>(call).isVolatile());
  });
  return &call;
}

/// By an offset, which keeps what is known of the pointer's space.
Value* masked_pointer(Builder& b, Value* pointer, Value* mask) {
  return b.CreatePtrAdd(pointer, b.CreateNeg(b.CreateAnd(b.CreatePtrToInt(pointer, mask->getType()),
                                                         b.CreateNot(mask))));
}

bool is_local(const Value* pointer) {
  constexpr size_t most_values = 64;
  SmallSetVector<const Value*, 8> sources;
  sources.insert(pointer);
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto* argument = dyn_cast<Argument>(sources[i]);
    if (isa<AllocaInst, UndefValue>(sources[i]) ||
        (argument != nullptr && argument->hasByValAttr()) ||
        sources[i]->getType()->getPointerAddressSpace() == static_cast<unsigned>(Space::local))
      continue;
    if (i > most_values ||
        !isa<GetElementPtrInst, AddrSpaceCastInst, PHINode, SelectInst>(sources[i]))
      return false;
    for (const Value* operand : cast<User>(sources[i])->operands()) {
      if (operand->getType()->isPointerTy()) sources.insert(operand);
    }
  }
  return true;
}

bool is_native(const AtomicRMWInst& update, uint64_t bits, int sm) {
  const Type* type = update.getType();
  switch (update.getOperation()) {
    case AtomicRMWInst::Xchg: return bits >= 32;
    case AtomicRMWInst::Add:
    case AtomicRMWInst::Sub:
    case AtomicRMWInst::And:
    case AtomicRMWInst::Or:
    case AtomicRMWInst::Xor:
    case AtomicRMWInst::Max:
    case AtomicRMWInst::Min:
    case AtomicRMWInst::UMax:
    case AtomicRMWInst::UMin: return bits == 32 || bits == 64;
    case AtomicRMWInst::UIncWrap:
    case AtomicRMWInst::UDecWrap: return bits == 32;
    case AtomicRMWInst::FAdd:
      if (type->getScalarType()->is16bitFPTy())
        return bits == (type->isVectorTy() ? 32 : 16) &&
               (type->getScalarType()->isHalfTy() || sm >= 90);
      return type->isFloatTy() || type->isDoubleTy();
    default: return false;
  }
}

}  // namespace

void for_offsets(Builder& b, Value* first, Value* end, uint64_t step,
                 function_ref<void(Value*)> visit) {
  Detour loop(b, b.CreateICmpULT(first, end));
  PHINode* offset = loop.variable(first);
  visit(offset);
  Value* next = b.CreateAdd(offset, b.getInt64(step));
  offset->addIncoming(next, loop.body);
  loop.end(b.CreateICmpULT(next, end));
}

Value* expand_memory(Builder& b, IntrinsicInst& call) {
  if (isa<MemSetInst, MemTransferInst>(call)) return block_operation(b, cast<MemIntrinsic>(call));
  if (auto* atomic = dyn_cast<AnyMemIntrinsic>(&call)) return atomic_block_operation(b, *atomic);
  switch (call.getIntrinsicID()) {
    case Intrinsic::ptrmask: return masked_pointer(b, call.getArgOperand(0), call.getArgOperand(1));
    case Intrinsic::experimental_memset_pattern: return fill_with_pattern(b, call);
    case Intrinsic::load_relative: {
      Value* base = call.getArgOperand(0);
      return b.CreatePtrAdd(
          base, b.CreateLoad(b.getInt32Ty(), b.CreatePtrAdd(base, call.getArgOperand(1))));
    }
    case Intrinsic::vacopy:
      return b.CreateStore(b.CreateLoad(b.getPtrTy(), call.getArgOperand(1)),
                           call.getArgOperand(0));
    default: return nullptr;
  }
}

Value* expand_va_arg(Builder& b, VAArgInst& instruction) {
  Type* type = instruction.getType();
  if (!type->isSized()) return nullptr;
  const DataLayout& layout = instruction.getDataLayout();
  const uint64_t alignment = layout.getABITypeAlign(type).value();
  Value* list = instruction.getPointerOperand();
  Value* place =
      masked_pointer(b, b.CreatePtrAdd(b.CreateLoad(b.getPtrTy(), list), b.getInt64(alignment - 1)),
                     b.getInt64(-alignment));
  b.CreateStore(b.CreatePtrAdd(place, b.getInt64(layout.getTypeAllocSize(type))), list);
  return b.CreateLoad(type, place);
}

Value* expand_atomic(Builder& b, AtomicRMWInst& update, int sm) {
  Type* type = update.getType();
  Value* pointer = update.getPointerOperand();
  const auto updated = [&](Value* old) {
    return buildAtomicRMWValue(update.getOperation(), b, old, update.getValOperand());
  };
  if (is_local(pointer)) {
    Value* old = b.CreateAlignedLoad(type, pointer, update.getAlign());
    b.CreateAlignedStore(updated(old), pointer, update.getAlign());
    return old;
  }
  const uint64_t bits = update.getDataLayout().getTypeSizeInBits(type);
  if (is_native(update, bits, sm)) return nullptr;

  Type* integer = b.getIntNTy(bits);
  Value* first = load_relaxed(b, integer, pointer, update.getAlign(), update.getSyncScopeID());
  Detour loop(b);
  PHINode* expected = loop.variable(first);
  Value* old = b.CreateBitCast(expected, type);
  Value* outcome = b.CreateAtomicCmpXchg(pointer, expected, b.CreateBitCast(updated(old), integer),
                                         update.getAlign(), update.getOrdering(),
                                         AtomicOrdering::Monotonic, update.getSyncScopeID());
  expected->addIncoming(b.CreateExtractValue(outcome, 0), loop.body);
  loop.end(b.CreateNot(b.CreateExtractValue(outcome, 1)));
  return old;
}

Value* expand_atomic(Builder& b, AtomicCmpXchgInst& exchange) {
  Value* pointer = exchange.getPointerOperand();
  Type* type = exchange.getCompareOperand()->getType();
  if (is_local(pointer)) {
    const auto [old, matched] = buildCmpXchgValue(b, pointer, exchange.getCompareOperand(),
                                                  exchange.getNewValOperand(), exchange.getAlign());
    return pair(b, exchange.getType(), old, matched);
  }
  if (!type->isIntegerTy() || type->getIntegerBitWidth() >= 32 ||
      8 * exchange.getAlign().value() < type->getIntegerBitWidth())
    return nullptr;

  // The word that holds it is exchanged, again and again if it is the neighbours that changed.
  Type* word = b.getInt32Ty();
  Value* byte = b.CreateAnd(b.CreatePtrToInt(pointer, word), 3);
  Value* aligned = b.CreatePtrAdd(pointer, b.CreateNeg(byte));
  Value* shift = b.CreateShl(byte, 3);
  const auto placed = [&](Value* value) { return b.CreateShl(b.CreateZExt(value, word), shift); };
  Value* others = b.CreateNot(placed(Constant::getAllOnesValue(type)));
  Value* first =
      b.CreateAnd(load_relaxed(b, word, aligned, Align(4), exchange.getSyncScopeID()), others);
  Detour loop(b);
  PHINode* neighbours = loop.variable(first);
  Value* outcome = b.CreateAtomicCmpXchg(
      aligned, b.CreateOr(neighbours, placed(exchange.getCompareOperand())),
      b.CreateOr(neighbours, placed(exchange.getNewValOperand())), Align(4),
      exchange.getSuccessOrdering(), exchange.getFailureOrdering(), exchange.getSyncScopeID());
  Value* old = b.CreateExtractValue(outcome, 0);
  Value* seen = b.CreateAnd(old, others);
  neighbours->addIncoming(seen, loop.body);
  loop.end(b.CreateICmpNE(seen, neighbours));
  return pair(b, exchange.getType(), b.CreateTrunc(b.CreateLShr(old, shift), type),
              b.CreateExtractValue(outcome, 1));
}

}  // namespace warpmat::ptx
