// Conversions from and to floating point.
#include "ptx/instructions.h"
#include "ptx/real.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;
using enum Elem;

Operand round_to_bf16(Translator& t, Operand value) {
  Code& code = t.code;
  value = code.in_register(value);
  if (t.unit.sm >= 80) return code.make(16, {"cvt.rn.bf16.f32"}, {value});
  const Operand odd = resize(code, slice(code, value, 16, 1), 32);
  const Operand biased = code.make(32, {"add.s32"}, {value, constant(32, 0x7fff)});
  const Operand rounded = code.make(32, {"add.s32"}, {biased, odd});
  const Operand is_nan = code.make(1, {"setp.nan.f32"}, {value, value});
  return choose(code, is_nan, constant(16, 0x7fff), slice(code, rounded, 16, 16));
}

/// Before sm_90 only f32 converts to bf16. Rounding to the odd neighbour on the way there keeps
/// the second rounding right.
Operand wide_to_bf16(Translator& t, Operand value, std::string_view type) {
  Code& code = t.code;
  if (t.unit.sm >= 90) return code.make(16, {"cvt.rn.bf16", type}, {value});
  const Operand below = code.make(32, {"cvt.rm.f32", type}, {value});
  const Operand above = code.make(32, {"cvt.rp.f32", type}, {value});
  return round_to_bf16(t, choose(code, slice(code, below, 0, 1), below, above));
}

Operand from_integer(Translator& t, Operand value, bool is_signed, Elem to) {
  value = t.code.in_register(
      resize(t.code, value, register_bits(std::max<int>(value.bits, 16)), is_signed));
  const std::string_view from = int_type(value.bits, is_signed);
  if (to == bf16) return wide_to_bf16(t, value, from);
  return t.code.make(bits(to), {"cvt.rn", float_type(to), from}, {value});
}

Operand to_integer(Translator& t, Operand value, Elem from, int to, bool is_signed) {
  if (from == bf16) return to_integer(t, convert_float(t, value, bf16, f32), f32, to, is_signed);
  const int width = register_bits(std::max(to, 16));
  const Operand whole =
      t.code.make(width, {"cvt.rzi", flush(t, from), int_type(width, is_signed), float_type(from)},
                  {t.code.in_register(value)});
  return t.code.plain(slice(t.code, whole, 0, to));
}

}  // namespace

Elem format_of(Translator& t, const Type* type) {
  switch (type->getScalarType()->getTypeID()) {
    case Type::HalfTyID: return f16;
    case Type::BFloatTyID: return bf16;
    case Type::FloatTyID: return f32;
    case Type::DoubleTyID: return f64;
    default:
      t.fail("PTX cannot compute with {}; it has half, bfloat, float and double", name_of(*type));
  }
}

Operand convert_float(Translator& t, Operand value, Elem from, Elem to) {
  Code& code = t.code;
  if (from == to) return value;
  if (from == bf16) return convert_float(t, code.join(constant(16, 0), value), f32, to);
  value = code.in_register(value);
  if (to == bf16) return from == f32 ? round_to_bf16(t, value) : wide_to_bf16(t, value, ".f64");
  return code.make(bits(to),
                   {"cvt", bits(to) < bits(from) ? ".rn" : "",
                    flush(t, bits(to) < bits(from) ? to : from), float_type(to), float_type(from)},
                   {value});
}

Parts float_cast(Translator& t, const Operator& cast) {
  const unsigned opcode = cast.getOpcode();
  const Parts lanes = t.parts(cast.getOperand(0));
  if (one_of(opcode, Instruction::SIToFP, Instruction::UIToFP)) {
    const Elem to = format_of(t, cast.getType());
    return t.each(lanes.size(), [&](size_t i) {
      return from_integer(t, lanes[i], opcode == Instruction::SIToFP, to);
    });
  }
  const Elem from = format_of(t, cast.getOperand(0)->getType());
  if (one_of(opcode, Instruction::FPToSI, Instruction::FPToUI)) {
    const int to = cast.getType()->getScalarSizeInBits();
    return t.each(lanes.size(), [&](size_t i) {
      return to_integer(t, lanes[i], from, to, opcode == Instruction::FPToSI);
    });
  }

  const Elem to = format_of(t, cast.getType());
  const bool has_pairs = from == f32 && bits(to) == 16 && t.unit.sm >= 80;
  Operand pair;
  return t.each(lanes.size(), [&](size_t i) {
    if (!has_pairs || (i | 1) == lanes.size()) return convert_float(t, lanes[i], from, to);
    if (i % 2 == 0) {
      pair = t.code.make(32, {"cvt.rn", float_type(to, true), ".f32"},
                         {real(t.code, lanes[i + 1], f32), real(t.code, lanes[i], f32)});
    }
    return slice(t.code, pair, i % 2 * 16, 16);
  });
}

}  // namespace warpmat::ptx
