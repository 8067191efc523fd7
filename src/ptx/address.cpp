// Pointers: their arithmetic, their spaces, and the addresses that instructions take.
#include <llvm/IR/GetElementPtrTypeIterator.h>

#include "ptx/index.h"
#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Operand scaled(Code& code, Operand index, const Term& term, int bits) {
  const bool is_signed = term.extension != Extension::zero;
  if (bits == 64 && index.bits <= 32 && term.scale > 1 && isUInt<31>(term.scale)) {
    return code.make(64, {"mul.wide", int_type(32, is_signed)},
                     {resize(code, index, 32, is_signed), constant(32, term.scale)});
  }
  index = resize(code, index, bits, is_signed);
  if (term.scale == 1) return index;
  if (isPowerOf2_64(term.scale))
    return code.make(bits, {"shl", bit_type(bits)}, {index, constant(32, Log2_64(term.scale))});
  return code.make(bits, {"mul.lo", int_type(bits, true)}, {index, constant(bits, term.scale)});
}

Operand add_index(Code& code, Operand base, Operand index, const Term& term) {
  return code.make(base.bits, {"add", int_type(base.bits, true)},
                   {base, scaled(code, index, term, base.bits)});
}

/// The same address in shared memory with 32 bits, if that takes no more work.
std::optional<Operand> short_address(const Translator& t, Operand base) {
  if (base.kind == Operand::Kind::symbol) {
    base.bits = 32;
    return base;
  }
  const auto found = t.short_addresses.find(base.number);
  if (!base.is_register() || found == t.short_addresses.end()) return std::nullopt;
  return found->second;
}

/// The sum is made once for all the blocks that this one dominates.
Operand indexed(Translator& t, Operand base, Operand index, const Term& term, bool is_shared) {
  const auto make = [&] {
    const Operand sum = add_index(t.code, base, index, term);
    if (const auto narrow = is_shared && base.bits == 64 ? short_address(t, base) : std::nullopt)
      t.short_addresses[sum.number] = add_index(t.code, *narrow, index, term);
    return sum;
  };
  if (base.is_constant() || term.value->getType()->isVectorTy()) return make();
  const uint64_t base_key = base.is_register() ? base.number : ~uint64_t{base.number};
  const auto [entry, is_new] =
      t.sums.try_emplace({base_key, term.value, term.scale, term.extension == Extension::zero});
  if (is_new || !t.flow->dominates(entry->second.second, t.block))
    entry->second = {make(), t.block};
  return entry->second.first;
}

Operand lane_pointer(Translator& t, const GEPOperator& gep, size_t lane) {
  const auto in_lane = [&](const Value* value) {
    const Parts parts = t.parts(value);
    const auto* vector = dyn_cast<FixedVectorType>(value->getType());
    return parts[vector != nullptr ? lane * (parts.size() / vector->getNumElements()) : 0];
  };
  const Operand base = in_lane(gep.getPointerOperand());
  const int bits = base.bits;
  const bool is_shared = base.space == Space::shared ||
                         gep.getPointerAddressSpace() == static_cast<unsigned>(Space::shared);
  Operand sum = within_space(base);
  if (sum.kind != Operand::Kind::symbol && (!sum.is_register() || sum.value == 0))
    sum = t.code.plain(sum);
  uint64_t offset = std::exchange(sum.value, 0);
  for (auto step = gep_type_begin(gep); step != gep_type_end(gep); ++step) {
    if (StructType* record = step.getStructTypeOrNull()) {
      offset +=
          t.unit.layout.getStructLayout(record)->getElementOffset(in_lane(step.getOperand()).value);
      continue;
    }
    const TypeSize stride = step.getSequentialElementStride(t.unit.layout);
    if (stride.isScalable()) t.fail("PTX has no scalable vectors");
    const Term term = split_index(step.getOperand(), stride.getFixedValue(), bits);
    const Operand index = in_lane(term.value);
    offset += term.offset;
    if (index.is_constant()) {
      offset +=
          term.scale * (term.extension == Extension::zero ? index.unsigned_value() : index.value);
    } else if (term.scale != 0) {
      sum = indexed(t, sum, index, term, is_shared);
    }
  }
  sum.value = constant(bits, offset).value;
  sum.space = base.space;
  sum.read_only = base.read_only;
  return sum;
}

}  // namespace

Parts element_pointer(Translator& t, const GEPOperator& gep) {
  const auto* vector = dyn_cast<FixedVectorType>(gep.getType());
  if (vector == nullptr) return t.keep(lane_pointer(t, gep, 0));
  return t.each(t.shape(gep.getType()).parts.size(),
                [&](size_t lane) { return lane_pointer(t, gep, lane); });
}

void anticipate_addresses(Translator& t, const BasicBlock& block) {
  constexpr int most_instructions = 6;
  const auto is_known = [&](const Value* value) {
    return isa<Constant>(value) || t.is_defined(*value);
  };
  int count = 0;
  for (const Instruction& instruction : block) {
    if (++count > most_instructions) return;
    const auto* gep = dyn_cast<GEPOperator>(&instruction);
    if (gep == nullptr || gep->getNumIndices() != 1 || !gep->getType()->isPointerTy() ||
        !is_known(gep->getPointerOperand()))
      continue;
    if (is_known(split_index(gep->getOperand(1), 1, t.scalar(gep->getPointerOperand()).bits).value))
      lane_pointer(t, *gep, 0);
  }
}

Operand within_space(Operand pointer) {
  pointer.space = Space::generic;
  return pointer;
}

Operand known_to_be_in(Translator& t, Operand pointer, Space space) {
  pointer = convert_space(t, pointer, Space::generic, space);
  pointer.space = space;
  return pointer;
}

Operand convert_space(Translator& t, Operand pointer, Space from, Space to) {
  if (from == to) return pointer;
  if (one_of(Space::tensor, from, to)) t.fail("tensor memory has no generic addresses");
  if (from != Space::generic) {
    if (pointer.is_register() && pointer.value == 0) pointer = t.code.plain(pointer);
    pointer.space = from;
  }
  if (to == Space::generic) return pointer;
  if (pointer.space == to) return within_space(pointer);
  if (to == Space::param)
    t.require("the address of a kernel parameter", since(Chip::sm_70, ptx_isa(7, 7)));
  Operand result =
      t.code.make(64, {"cvta.to", qualifier(to), ".u64"}, {t.code.in_register(pointer)});
  result = t.code.plain(resize(t.code, result, t.pointer_bits(to)));
  result.read_only = pointer.read_only;
  return result;
}

Parts space_cast(Translator& t, const Operator& cast) {
  const Space from = t.space_of(cast.getOperand(0)->getType()), to = t.space_of(cast.getType());
  const Parts lanes = t.parts(cast.getOperand(0));
  return t.each(lanes.size(), [&](size_t i) { return convert_space(t, lanes[i], from, to); });
}

Parts stack_allocation(Translator& t, const AllocaInst& alloca) {
  Code& code = t.code;
  const TypeSize size = t.unit.layout.getTypeAllocSize(alloca.getAllocatedType());
  if (size.isScalable()) t.fail("PTX has no scalable vectors");
  const Operand count = resize(code, t.scalar(alloca.getArraySize()), 64);
  if (alloca.getAlign() > most_alignment) t.fail("an alignment is at most {}", most_alignment);
  Operand pointer;
  if (alloca.isStaticAlloca()) {
    pointer = t.local_variable(SaturatingMultiply(size.getFixedValue(), count.unsigned_value()),
                               alloca.getAlign());
  } else {
    t.require("an alloca outside the entry block or of no fixed size",
              since(Chip::sm_70, ptx_isa(7, 3)));
    const int bits = t.pointer_bits(Space::local);
    const Operand bytes =
        code.make(64, {"mul.lo.s64"}, {count, constant(64, size.getFixedValue())});
    pointer = code.fresh(bits);
    code.emit({"alloca", int_type(bits)},
              {pointer, resize(code, bytes, bits), constant(32, alloca.getAlign().value())});
    pointer.space = Space::local;
  }
  return t.keep(convert_space(t, pointer, Space::generic, t.space_of(alloca.getType())));
}

Address address(Code& code, Operand pointer, Space declared) {
  const Space space = declared == Space::generic ? pointer.space : declared;
  Operand base = within_space(pointer);
  // The offset leaves room for that of a piece within the value.
  const bool keeps_offset = !base.is_constant() && isInt<31>(base.value);
  const int64_t offset = keeps_offset ? std::exchange(base.value, 0) : 0;
  if (base.kind != Operand::Kind::symbol || base.value != 0 || space == Space::generic)
    base = code.in_register(base);
  // Before its start a parameter has nothing to read, and ptxas crashes on the attempt.
  base.value = base.kind == Operand::Kind::symbol && space == Space::param
                   ? std::max<int64_t>(offset, 0)
                   : offset;
  base.read_only = pointer.read_only;
  return {base, space};
}

Address address(Translator& t, const Value* pointer) {
  Address result = address(t.code, t.scalar(pointer), t.space_of(pointer->getType()));
  if (result.space != Space::shared || !result.base.is_register()) return result;
  if (std::optional<Operand> narrow = short_address(t, result.base)) {
    narrow->value = result.base.value;
    result.base = *narrow;
  }
  return result;
}

}  // namespace warpmat::ptx
