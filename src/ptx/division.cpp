// Integer division, for which the hardware has no instruction and ptxas a long routine.
#include <llvm/Support/DivisionByConstantInfo.h>

#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Operand shift_right(Code& code, Operand value, unsigned count, bool is_signed) {
  if (count == 0) return value;
  return code.make(value.bits, {"shr", int_type(value.bits, is_signed)},
                   {value, constant(32, count)});
}

Operand add(Code& code, Operand a, Operand b) {
  return code.make(a.bits, {"add", int_type(a.bits, true)}, {a, b});
}

Operand subtract(Code& code, Operand a, Operand b) {
  return code.make(a.bits, {"sub", int_type(a.bits, true)}, {a, b});
}

Operand high_product(Code& code, Operand value, const APInt& factor, bool is_signed) {
  return code.make(value.bits, {"mul.hi", int_type(value.bits, is_signed)},
                   {value, constant(value.bits, factor.getZExtValue())});
}

Operand unsigned_quotient(Code& code, Operand a, const APInt& divisor) {
  if (divisor.isPowerOf2()) return shift_right(code, a, divisor.logBase2(), false);
  const auto magic = UnsignedDivisionByConstantInfo::get(divisor);
  Operand quotient =
      high_product(code, shift_right(code, a, magic.PreShift, false), magic.Magic, false);
  if (magic.IsAdd)
    quotient = add(code, shift_right(code, subtract(code, a, quotient), 1, false), quotient);
  return shift_right(code, quotient, magic.PostShift, false);
}

Operand signed_quotient(Code& code, Operand a, const APInt& divisor, bool is_exact) {
  const int bits = a.bits;
  if (divisor.abs().isPowerOf2()) {
    const unsigned shift = divisor.countr_zero();
    if (shift > 0 && !is_exact) {
      a = add(code, a,
              shift_right(code, shift_right(code, a, bits - 1, true), bits - shift, false));
    }
    a = shift_right(code, a, shift, true);
    return divisor.isNegative() ? subtract(code, constant(bits, 0), a) : a;
  }
  const auto magic = SignedDivisionByConstantInfo::get(divisor);
  Operand quotient = high_product(code, a, magic.Magic, true);
  if (magic.Magic.isNegative() != divisor.isNegative()) {
    quotient = divisor.isNegative() ? subtract(code, quotient, a) : add(code, quotient, a);
  }
  quotient = shift_right(code, quotient, magic.ShiftAmount, true);
  return add(code, quotient, shift_right(code, quotient, bits - 1, false));
}

/// Whether the quotient of the same operands is computed too. ptxas then divides once for both.
bool has_quotient(const Operator& remainder, unsigned division) {
  constexpr int most_users = 32;
  const Value* dividend = remainder.getOperand(0);
  const Value* divisor = remainder.getOperand(1);
  const Value* shared = isa<Constant>(dividend) ? divisor : dividend;
  if (isa<Constant>(shared) || shared->hasNUsesOrMore(most_users)) return false;
  return any_of(shared->users(), [&](const User* user) {
    return Operator::getOpcode(user) == division && user->getOperand(0) == dividend &&
           user->getOperand(1) == divisor;
  });
}

/// Most 64-bit operands fit in 32 bits, where dividing takes a quarter of the time.
Operand long_division(Code& code, std::string_view name, bool is_signed, Operand a, Operand b) {
  const Operand result = code.fresh(64);
  const Label is_long = code.fresh_label(), done = code.fresh_label();
  const Operand high = slice(code, code.make(64, {"or.b64"}, {a, b}), 32, 32);
  code.jump_if(code.make(1, {"setp.ne.b32"}, {high, constant(32, 0)}), true, is_long);
  const Operand narrow =
      code.make(32, {name, ".u32"}, {slice(code, a, 0, 32), slice(code, b, 0, 32)});
  code.emit({"cvt.u64.u32"}, {result, narrow});
  code.jump(done);
  code.place(is_long);
  code.emit({name, int_type(64, is_signed)}, {result, a, b});
  code.place(done);
  return result;
}

}  // namespace

Operand divide(Translator& t, const Operator& operation, Operand a, Operand b) {
  Code& code = t.code;
  const unsigned opcode = operation.getOpcode();
  const bool is_signed = one_of(opcode, Instruction::SDiv, Instruction::SRem);
  const bool is_remainder = one_of(opcode, Instruction::URem, Instruction::SRem);
  const int bits = a.bits, width = register_bits(bits);
  a = code.plain(widen(code, a, is_signed));
  b = code.plain(widen(code, b, is_signed));

  Operand result;
  bool is_quotient = true;
  if (b.is_constant()) {
    const APInt divisor(width, b.unsigned_value());
    if (divisor.isZero()) return undefined(bits);
    if (opcode == Instruction::URem && divisor.isPowerOf2()) {
      return code.make(bits, {"and", bit_type(width)},
                       {a, constant(width, b.unsigned_value() - 1)});
    }
    const bool is_exact = !is_remainder && cast<PossiblyExactOperator>(operation).isExact();
    result = is_signed ? signed_quotient(code, a, divisor, is_exact)
                       : unsigned_quotient(code, a, divisor);
  } else if (width == 64) {
    is_quotient = !is_remainder;
    result = long_division(code, is_quotient ? "div" : "rem", is_signed, a, b);
  } else {
    is_quotient =
        !is_remainder || has_quotient(operation, is_signed ? Instruction::SDiv : Instruction::UDiv);
    result = code.make(width, {is_quotient ? "div" : "rem", int_type(width, is_signed)}, {a, b});
  }
  if (is_remainder && is_quotient) {
    result = subtract(code, a, code.make(width, {"mul.lo", int_type(width, true)}, {result, b}));
  }
  return slice(code, result, 0, bits);
}

}  // namespace warpmat::ptx
