#pragma once

#include <span>

#include "ptx/code.h"

// Moving bits between registers. Loads, stores, casts, shuffles and calls are made of this.
namespace warpmat::ptx {

/// Some of the bits of a value.
Operand slice(Code& code, Operand operand, int first, int bits);

/// The value in `bits` bits, cut or extended. An extension fills the whole register.
Operand resize(Code& code, Operand operand, int bits, bool is_signed = false);

/// The value extended to the width of its register, for an instruction that reads all of that.
inline Operand widen(Code& code, Operand operand, bool is_signed = false) {
  const int bits = register_bits(operand.bits);
  return operand.bits == bits ? operand : resize(code, operand, bits, is_signed);
}

/// The bits that `wanted` covers, of the value that has `parts` at `fields`. Gaps are zero.
Operand gather(Code& code, Parts parts, Fields fields, Field wanted);

/// The low bits of a value in one register, which may be one of 128.
Operand to_register(Code& code, Parts parts, Fields fields, int bits);

/// Cuts a value anew: fills `result`, which lies at `wanted`.
void regroup(Code& code, Parts parts, Fields fields, std::span<Operand> result, Fields wanted);

}  // namespace warpmat::ptx
