// Accesses to some of a vector's lanes, as one branch for each.
#include "ptx/prepare/detour.h"
#include "support/few.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// Where one lane is. A vector's lanes are packed, so it may start and end within a byte.
struct Place {
  Value* pointer;
  Align alignment;
  unsigned first_bit = 0;
  bool shares_bytes = false;
};

Type* bytes_around(Builder& b, const Type* element, const Place& place) {
  return b.getIntNTy(alignTo(place.first_bit + element->getIntegerBitWidth(), 8));
}

Value* load_lane(Builder& b, Type* element, const Place& from) {
  if (!from.shares_bytes) return b.CreateAlignedLoad(element, from.pointer, from.alignment);
  Value* bytes = b.CreateAlignedLoad(bytes_around(b, element, from), from.pointer, Align(1));
  return b.CreateTrunc(b.CreateLShr(bytes, from.first_bit), element);
}

Value* store_lane(Builder& b, Value* value, const Place& to) {
  if (!to.shares_bytes) return b.CreateAlignedStore(value, to.pointer, to.alignment);
  // Other threads may be writing the other lanes, so only the bits that change are touched.
  Type* bytes = bytes_around(b, value->getType(), to);
  Value* change = b.CreateXor(load_lane(b, value->getType(), to), value);
  change = b.CreateShl(b.CreateZExt(change, bytes), to.first_bit);
  for (unsigned bit = 0; bit < bytes->getIntegerBitWidth(); bit += 8) {
    b.CreateAtomicRMW(AtomicRMWInst::Xor, b.CreatePtrAdd(to.pointer, b.getInt64(bit / 8)),
                      b.CreateTrunc(b.CreateLShr(change, bit), b.getInt8Ty()), Align(1),
                      AtomicOrdering::Monotonic);
  }
  return value;
}

Value* masked_access(Builder& b, IntrinsicInst& call) {
  const bool stores = call.getType()->isVoidTy();
  Value* pointers = call.getArgOperand(stores ? 1 : 0);
  Value* mask = call.getArgOperand(stores ? 2 : 1);
  Value* data = call.getArgOperand(stores ? 0 : 2);
  const auto* type = cast<FixedVectorType>(data->getType());
  Type* element = type->getElementType();
  const DataLayout& layout = call.getDataLayout();
  const Align alignment = call.getParamAlign(stores ? 1 : 0).valueOrOne();
  const uint64_t size = layout.getTypeStoreSize(element), bits = layout.getTypeSizeInBits(element);
  Value* next = pointers;
  const auto place_of = [&](unsigned lane) -> Place {
    if (pointers->getType()->isVectorTy())
      return {b.CreateExtractElement(pointers, lane), alignment};
    const Align known = commonAlignment(alignment, size);
    if (one_of(call.getIntrinsicID(), Intrinsic::masked_load, Intrinsic::masked_store)) {
      return {b.CreatePtrAdd(pointers, b.getInt64(lane * bits / 8)), known,
              static_cast<unsigned>(lane * bits % 8), bits % 8 != 0};
    }
    // Only the enabled lanes take up memory.
    Value* is_taken = b.CreateZExt(b.CreateExtractElement(mask, lane), b.getInt64Ty());
    return {std::exchange(next, b.CreatePtrAdd(next, b.CreateMul(is_taken, b.getInt64(size)))),
            known};
  };

  Value* result = PoisonValue::get(data->getType());
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    const Place place = place_of(lane);
    Value* own = b.CreateExtractElement(data, lane);
    Detour enabled(b, b.CreateExtractElement(mask, lane));
    Value* access = stores ? store_lane(b, own, place) : load_lane(b, element, place);
    enabled.end();
    if (stores) continue;
    PHINode* loaded = enabled.variable(own);
    loaded->addIncoming(access, enabled.body);
    result = b.CreateInsertElement(result, loaded, lane);
  }
  return result;
}

/// Lanes may name the same bucket, so they take turns.
Value* histogram(Builder& b, IntrinsicInst& call, Intrinsic::ID update) {
  Value *pointers = call.getArgOperand(0), *operand = call.getArgOperand(1);
  const auto* type = cast<FixedVectorType>(pointers->getType());
  if (!type->isPtrOrPtrVectorTy()) return nullptr;
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    Detour enabled(b, b.CreateExtractElement(call.getArgOperand(2), lane));
    Value* bucket = b.CreateExtractElement(pointers, lane);
    Value* old = b.CreateLoad(operand->getType(), bucket);
    b.CreateStore(update != Intrinsic::not_intrinsic ? b.CreateBinaryIntrinsic(update, old, operand)
                                                     : b.CreateAdd(old, operand),
                  bucket);
    enabled.end();
  }
  return &call;
}

}  // namespace

Value* expand_masked(Builder& b, IntrinsicInst& call) {
  using namespace Intrinsic;
  switch (call.getIntrinsicID()) {
    case masked_load:
    case masked_store:
    case masked_expandload:
    case masked_compressstore:
    case masked_gather:
    case masked_scatter: return masked_access(b, call);
    case experimental_vector_histogram_add: return histogram(b, call, not_intrinsic);
    case experimental_vector_histogram_uadd_sat: return histogram(b, call, uadd_sat);
    case experimental_vector_histogram_umin: return histogram(b, call, umin);
    case experimental_vector_histogram_umax: return histogram(b, call, umax);
    default: return nullptr;
  }
}

}  // namespace warpmat::ptx
