// Integers of more than 64 bits, as parts of 64.
#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// The parts as whole registers, so that nothing need come between the steps of a carry chain.
Operands limbs(Code& code, Parts parts, bool is_signed = false) {
  Operands result;
  for (const Operand& part : parts) result.push_back(code.plain(resize(code, part, 64, is_signed)));
  return result;
}

/// Adds or subtracts `b` into `a`, which is as long.
void carry_chain(Code& code, std::string_view name, std::span<Operand> a, Parts b) {
  for (size_t i = 0; i < a.size(); ++i) {
    const Operand sum = code.fresh(64);
    code.emit({name, i > 0 ? "c" : "", i + 1 < a.size() ? ".cc" : "", ".u64"}, {sum, a[i], b[i]});
    a[i] = sum;
  }
}

Operands multiply(Code& code, Parts a, Parts b) {
  Operands product;
  for (size_t row = 0; row < b.size(); ++row) {
    if (row > 0 && b[row].is_constant() && b[row].value == 0) continue;
    Operands low, high;
    for (size_t i = 0; row + i < a.size(); ++i) {
      low.push_back(code.make(64, {"mul.lo.u64"}, {a[i], b[row]}));
      if (row + i + 1 < a.size()) high.push_back(code.make(64, {"mul.hi.u64"}, {a[i], b[row]}));
    }
    if (row == 0) {
      product = low;
    } else {
      carry_chain(code, "add", std::span(product).subspan(row), low);
    }
    carry_chain(code, "add", std::span(product).subspan(row + 1), high);
  }
  return product;
}

/// A shift is a window on the value with zeros below it and zeros or its sign above.
Operands shift(Code& code, unsigned opcode, Parts value, uint64_t count) {
  const size_t size = value.size();
  const bool is_signed = opcode == Instruction::AShr;
  Operands row(size, constant(64, 0));
  append_range(row, limbs(code, value, is_signed));
  row.append(size, is_signed ? code.make(64, {"shr.s64"}, {row.back(), constant(32, 63)})
                             : constant(64, 0));
  SmallVector<Field> fields;
  for (uint32_t i = 0; i < row.size(); ++i) fields.push_back({64 * i, 64});

  count = std::min(count, 64 * size);
  const uint32_t start = opcode == Instruction::Shl ? 64 * size - count : 64 * size + count;
  Operands result;
  for (uint32_t i = 0; i < size; ++i)
    result.push_back(gather(code, row, fields, {start + 64 * i, 64}));
  return result;
}

}  // namespace

void wide_arithmetic(Code& code, unsigned opcode, Parts a, Parts b, std::span<Operand> result) {
  Operands whole;
  if (Instruction::isShift(opcode)) {
    whole = shift(code, opcode, a, b[0].unsigned_value());
  } else if (whole = limbs(code, a); opcode == Instruction::Mul) {
    whole = multiply(code, whole, limbs(code, b));
  } else {
    carry_chain(code, Instruction::getOpcodeName(opcode), whole, limbs(code, b));
  }
  for (size_t i = 0; i < result.size(); ++i) result[i] = slice(code, whole[i], 0, a[i].bits);
}

}  // namespace warpmat::ptx
