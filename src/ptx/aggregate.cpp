// Taking vectors and aggregates apart and putting them together, which mostly takes no code.
#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

size_t first_part(Translator& t, Type* type, ArrayRef<unsigned> indices) {
  size_t first = 0;
  for (const unsigned index : indices) {
    if (type->isStructTy()) {
      first += t.shape(type).first_parts[index];
      type = type->getStructElementType(index);
    } else {
      type = type->getArrayElementType();
      first += index * t.shape(type).parts.size();
    }
  }
  return first;
}

/// The parts of `whole`, to be changed. A chain of insertions shares one list, to stay linear.
std::span<Operand> changeable(Translator& t, const Value* whole) {
  const Parts parts = t.parts(whole);
  if (!isa<InsertValueInst, InsertElementInst>(whole) || !whole->hasOneUse()) return t.keep(parts);
  return {const_cast<Operand*>(parts.data()), parts.size()};
}

Operand is_lane(Code& code, Operand index, size_t lane) {
  return code.make(1, {"setp.eq.b32"}, {index, constant(32, lane)});
}

Operand lane_index(Translator& t, const Value* index) {
  return t.code.plain(resize(t.code, t.scalar(index), 32));
}

}  // namespace

Parts extract_value(Translator& t, const ExtractValueInst& extract) {
  const Value* whole = extract.getAggregateOperand();
  return t.parts(whole).subspan(first_part(t, whole->getType(), extract.getIndices()),
                                t.shape(extract.getType()).parts.size());
}

Parts insert_value(Translator& t, const InsertValueInst& insert) {
  const std::span<Operand> result = changeable(t, insert.getAggregateOperand());
  std::ranges::copy(t.parts(insert.getInsertedValueOperand()),
                    result.begin() + first_part(t, insert.getType(), insert.getIndices()));
  return result;
}

Parts extract_element(Translator& t, const Operator& extract) {
  const Parts vector = t.parts(extract.getOperand(0));
  const size_t size = t.shape(extract.getType()).parts.size(), lanes = vector.size() / size;
  if (const auto* index = dyn_cast<ConstantInt>(extract.getOperand(1))) {
    return vector.subspan(index->getLimitedValue(lanes - 1) * size, size);
  }
  const Operand index = lane_index(t, extract.getOperand(1));
  const std::span<Operand> result = t.keep(vector.first(size));
  for (size_t lane = 1; lane < lanes; ++lane) {
    const Operand picked = is_lane(t.code, index, lane);
    for (size_t i = 0; i < size; ++i)
      result[i] = choose(t.code, picked, vector[lane * size + i], result[i]);
  }
  return result;
}

Parts insert_element(Translator& t, const Operator& insert) {
  const std::span<Operand> result = changeable(t, insert.getOperand(0));
  const Parts element = t.parts(insert.getOperand(1));
  const size_t size = element.size(), lanes = result.size() / size;
  if (const auto* index = dyn_cast<ConstantInt>(insert.getOperand(2))) {
    std::ranges::copy(element, result.begin() + index->getLimitedValue(lanes - 1) * size);
    return result;
  }
  const Operand index = lane_index(t, insert.getOperand(2));
  for (size_t lane = 0; lane < lanes; ++lane) {
    const Operand picked = is_lane(t.code, index, lane);
    for (size_t i = 0; i < size; ++i) {
      result[lane * size + i] = choose(t.code, picked, element[i], result[lane * size + i]);
    }
  }
  return result;
}

Parts shuffle(Translator& t, const Operator& operation) {
  const auto* instruction = dyn_cast<ShuffleVectorInst>(&operation);
  const ArrayRef<int> mask = instruction != nullptr
                                 ? instruction->getShuffleMask()
                                 : cast<ConstantExpr>(operation).getShuffleMask();
  const Parts first = t.parts(operation.getOperand(0)), second = t.parts(operation.getOperand(1));
  const Fields fields = t.shape(operation.getType()).parts;
  const size_t size = fields.size() / mask.size();
  return t.each(fields.size(), [&](size_t i) {
    if (mask[i / size] < 0) return undefined(fields[i].bits);
    const size_t from = mask[i / size] * size + i % size;
    return from < first.size() ? first[from] : second[from - first.size()];
  });
}

Parts bit_cast(Translator& t, const Operator& cast) {
  const Value* source = cast.getOperand(0);
  if (cast.getType()->isPtrOrPtrVectorTy()) return t.parts(source);
  return t.regrouped(t.parts(source), t.shape(source->getType()).parts,
                     t.shape(cast.getType()).parts);
}

Parts freeze(Translator& t, const Value& value) {
  const Parts parts = t.parts(&value);
  return t.each(parts.size(), [&](size_t i) {
    return parts[i].is_undefined() ? constant(parts[i].bits, 0) : parts[i];
  });
}

}  // namespace warpmat::ptx
