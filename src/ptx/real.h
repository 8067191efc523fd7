#pragma once

#include "ptx/translator.h"
#include "target/elem.h"

// What floating-point arithmetic and conversions share.
namespace warpmat::ptx {

/// The format of a floating-point type or of its lanes. Fails for one that PTX lacks.
Elem format_of(Translator& t, const llvm::Type* type);

constexpr std::string_view float_type(Elem format, bool is_pair = false) {
  switch (format) {
    case Elem::f16: return is_pair ? ".f16x2" : ".f16";
    case Elem::bf16: return is_pair ? ".bf16x2" : ".bf16";
    case Elem::f32: return is_pair ? ".f32x2" : ".f32";
    default: return ".f64";
  }
}

inline std::string_view flush(const Translator& t, Elem format) {
  return format == Elem::f32 && t.flushes_f32 ? ".ftz" : "";
}

/// A value as an instruction on floats takes it. There are no constants of 16 bits, or of pairs.
inline Operand real(Code& code, Operand value, Elem format) {
  if (bits(format) == 16 || value.bits > bits(format)) return code.in_register(value);
  value = code.plain(value);
  if (value.is_constant()) value.kind = Operand::Kind::float_constant;
  return value;
}

/// The nearest value in another format.
Operand convert_float(Translator& t, Operand value, Elem from, Elem to);

}  // namespace warpmat::ptx
