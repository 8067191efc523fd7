#include "ptx/shape.h"

#include <llvm/IR/DataLayout.h>
#include <llvm/IR/DerivedTypes.h>
#include <llvm/Support/SaveAndRestore.h>

#include "support/few.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

void append_run(std::vector<Field>& fields, uint32_t offset, uint32_t bits, uint32_t step) {
  for (uint32_t done = 0; done < bits; done += step) {
    fields.push_back({offset + done, static_cast<uint8_t>(std::min(step, bits - done))});
  }
}

}  // namespace

void append_member(Shape& whole, const Shape& member, uint32_t bit_offset) {
  for (const Field field : member.parts)
    whole.parts.push_back({field.offset + bit_offset, field.bits});
  for (const Field field : member.words)
    whole.words.push_back({field.offset + bit_offset, field.bits});
  whole.bytes = std::max(whole.bytes, bit_offset / 8 + member.bytes);
}

const Shape* Shapes::add(Type* type) {
  const SaveAndRestore nested(depth_, depth_ + 1);
  if (depth_ > most_depth) return nullptr;
  Shape shape;
  if (!type->isVoidTy() && !cut(shape, type)) return known_[type] = nullptr;
  return known_[type] = &shapes_.emplace_back(std::move(shape));
}

bool Shapes::add_member(Shape& shape, Type* member, uint64_t bit_offset) {
  const Shape* inner = find(member);
  if (inner == nullptr || shape.parts.size() + inner->parts.size() > most_parts) return false;
  append_member(shape, *inner, bit_offset);
  return true;
}

bool Shapes::cut(Shape& shape, Type* type) {
  if (!type->isSized() || type->isScalableTy() || type->isTargetExtTy() || type->isX86_AMXTy() ||
      layout_.getTypeStoreSize(type) > 16 * most_parts) {
    return false;
  }
  shape.bytes = layout_.getTypeStoreSize(type);
  if (auto* record = dyn_cast<StructType>(type)) {
    const StructLayout* offsets = layout_.getStructLayout(record);
    for (unsigned i = 0; i < record->getNumElements(); ++i) {
      shape.first_parts.push_back(shape.parts.size());
      if (!add_member(shape, record->getElementType(i), offsets->getElementOffsetInBits(i)))
        return false;
    }
    return true;
  }
  if (auto* array = dyn_cast<ArrayType>(type)) {
    if (array->getNumElements() > most_parts) return false;
    const uint64_t stride = layout_.getTypeAllocSizeInBits(array->getElementType());
    for (uint64_t i = 0; i < array->getNumElements(); ++i) {
      if (!add_member(shape, array->getElementType(), i * stride)) return false;
    }
    return true;
  }

  const auto* vector = dyn_cast<FixedVectorType>(type);
  const uint64_t lanes = vector != nullptr ? vector->getNumElements() : 1;
  const uint32_t bits = layout_.getTypeSizeInBits(type->getScalarType());
  if (lanes * divideCeil(bits, 64) > most_parts) return false;
  for (uint32_t lane = 0; lane < lanes; ++lane) append_run(shape.parts, lane * bits, bits, 64);
  if (one_of(bits, 8U, 16U)) {
    append_run(shape.words, 0, lanes * bits, 32);
  } else {
    shape.words = shape.parts;
  }
  return true;
}

}  // namespace warpmat::ptx
