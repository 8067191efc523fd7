#include "ptx/bits.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>

#include "support/few.h"

namespace warpmat::ptx {
namespace {

/// The stretches that make up a register, low bits first.
using Pieces = llvm::SmallVector<Operand, 8>;

Operand whole_register(Operand operand) {
  operand.bits = width_of(operand.reg);
  operand.shift = 0;
  operand.zero_above = false;
  return operand;
}

/// Adds a piece, or lengthens the last one if it goes on from there.
void append(Pieces& pieces, Operand piece) {
  if (piece.is_undefined()) piece = constant(piece.bits, 0);
  if (!pieces.empty()) {
    Operand& last = pieces.back();
    if (last.is_constant() && piece.is_constant()) {
      last = constant(last.bits + piece.bits, last.unsigned_value() | piece.unsigned_value()
                                                                          << last.bits);
      return;
    }
    if (last.is_slice() && piece.is_slice() && last.number == piece.number &&
        last.shift + last.bits == piece.shift) {
      last.bits += piece.bits;
      last.zero_above = false;
      return;
    }
  }
  pieces.push_back(piece);
}

/// Builds 32 bits from whole bytes, with a `prmt` for each source register after the first.
Operand permute_bytes(Code& code, Parts pieces) {
  Operand result;
  uint32_t selector = 0;
  int sources = 0, position = 0;
  Operand second;
  const auto flush = [&] {
    result = code.make(32, {"prmt.b32"}, {result, second, constant(32, selector)});
    selector = 0x3210 & low_mask(4 * position);
    sources = 1;
  };
  for (const Operand& piece : pieces) {
    const bool in_word = piece.is_slice() && piece.reg == Reg::b32 && piece.shift % 8 == 0;
    Operand source = piece.is_constant() ? constant(32, piece.value)
                     : in_word           ? whole_register(piece)
                                         : whole_register(code.plain(piece));
    if (source.bits == 16) source = code.make(32, {"cvt.u32.u16"}, {source});
    const auto is_source = [&](Operand held) {
      return held.is_register() && source.is_register() && held.number == source.number;
    };
    if (sources == 2 && !is_source(result) && !is_source(second)) flush();
    if (sources == 0 || (sources == 1 && !is_source(result)))
      (sources++ == 0 ? result : second) = source;
    int byte = (in_word ? piece.shift / 8 : 0) + (position == 0 || is_source(result) ? 0 : 4);
    for (int i = 0; i < piece.bits / 8; ++i) selector |= byte++ << 4 * position++;
  }
  if (sources == 1) second = constant(32, 0);
  flush();
  return result;
}

Operand concatenate(Code& code, Parts pieces, int bits) {
  if (pieces.size() == 1) return pieces[0];
  if (pieces.size() == 2 && pieces[1].is_constant() && pieces[1].value == 0) {
    return resize(code, pieces[0], bits);
  }
  if (bits == 64 || (bits == 32 && pieces.size() == 2)) {
    for (int count = 0, below = 0; below < bits / 2;) {
      below += pieces[count++].bits;
      if (below != bits / 2) continue;
      const Operand low = concatenate(code, pieces.first(count), below);
      return code.join(low, concatenate(code, pieces.subspan(count), below));
    }
  }
  if (bits <= 32 &&
      std::ranges::all_of(pieces, [](Operand piece) { return piece.bits % 8 == 0; })) {
    return slice(code, permute_bytes(code, pieces), 0, bits);
  }

  const int width = register_bits(bits);
  Operand result = resize(code, pieces[0], width);
  int position = pieces[0].bits;
  for (const Operand& piece : pieces.subspan(1)) {
    if (!piece.is_constant() || piece.value != 0) {
      const Operand moved = code.make(width, {"shl", bit_type(width)},
                                      {resize(code, piece, width), constant(32, position)});
      result = code.make(width, {"or", bit_type(width)}, {result, moved});
    }
    position += piece.bits;
  }
  result.bits = bits;
  result.zero_above = true;
  return result;
}

Operand extend(Code& code, Operand operand, int width, bool is_signed) {
  if (operand.bits == 1) {
    return code.make(width, {"selp", bit_type(width)},
                     {constant(width, is_signed ? -1 : 1), constant(width, 0), operand});
  }
  // The high half of a register is had for less by unpacking it.
  if (!operand.is_slice() ||
      (operand.shift == operand.bits && operand.bits == width_of(operand.reg) / 2)) {
    operand = code.plain(operand);
  }
  Operand source = whole_register(operand);
  if (operand.shift == 0 && (operand.bits == source.bits || (operand.zero_above && !is_signed))) {
    if (source.bits == width) return source;
  } else if (operand.shift == 0 && one_of(operand.bits, 8, 16, 32)) {
    const std::string_view byte = is_signed ? ".s8" : ".u8";
    const std::string_view from = operand.bits == 8 ? byte : int_type(operand.bits, is_signed);
    return code.make(width, {"cvt", int_type(width, is_signed), from}, {source});
  } else {
    if (source.bits == 16) source = code.make(32, {"cvt.u32.u16"}, {source});
    source = code.make(source.bits, {"bfe", int_type(source.bits, is_signed)},
                       {source, constant(32, operand.shift), constant(32, operand.bits)});
    if (source.bits == width) return source;
  }
  return code.make(width, {"cvt", int_type(width, is_signed), int_type(source.bits, is_signed)},
                   {source});
}

/// The value with no arithmetic pending, so that `bits` is its width.
Operand settled(Code& code, Operand operand) {
  const bool is_pending = operand.space != Space::generic ||
                          operand.kind == Operand::Kind::symbol ||
                          (operand.is_register() && operand.value != 0);
  return is_pending ? code.plain(operand) : operand;
}

}  // namespace

Operand slice(Code& code, Operand operand, int first, int bits) {
  operand = settled(code, operand);
  if (first == 0 && bits == operand.bits) return operand;
  if (operand.is_undefined()) return undefined(bits);
  if (operand.is_constant()) return constant(bits, operand.value >> first);
  operand.shift += first;
  operand.bits = bits;
  operand.zero_above = operand.read_only = false;
  return operand;
}

Operand resize(Code& code, Operand operand, int bits, bool is_signed) {
  operand = settled(code, operand);
  if (bits <= operand.bits) return slice(code, operand, 0, bits);
  if (!operand.is_register()) {
    return constant(bits, is_signed ? operand.value : operand.unsigned_value());
  }
  Operand result = extend(code, operand, register_bits(bits), is_signed);
  result.bits = bits;
  result.zero_above = !is_signed;
  return result;
}

Operand gather(Code& code, Parts parts, Fields fields, Field wanted) {
  size_t i = std::ranges::upper_bound(fields, wanted.offset, {}, &Field::end) - fields.begin();
  if (i < fields.size() && fields[i].offset == wanted.offset && fields[i].bits == wanted.bits) {
    return settled(code, parts[i]);
  }
  Pieces pieces;
  uint32_t position = wanted.offset;
  bool is_defined = false;
  for (; i < fields.size() && fields[i].offset < wanted.end(); ++i) {
    if (fields[i].offset > position) append(pieces, undefined(fields[i].offset - position));
    const uint32_t first = std::max(fields[i].offset, wanted.offset);
    position = std::min(fields[i].end(), wanted.end());
    append(pieces, slice(code, parts[i], first - fields[i].offset, position - first));
    is_defined |= !parts[i].is_undefined();
  }
  if (!is_defined) return undefined(wanted.bits);
  if (position < wanted.end()) append(pieces, undefined(wanted.end() - position));
  return concatenate(code, pieces, wanted.bits);
}

Operand to_register(Code& code, Parts parts, Fields fields, int bits) {
  if (bits <= 64) return gather(code, parts, fields, {0, static_cast<uint8_t>(bits)});
  const Operand low = gather(code, parts, fields, {0, 64});
  return code.join(low, gather(code, parts, fields, {64, 64}));
}

void regroup(Code& code, Parts parts, Fields fields, std::span<Operand> result, Fields wanted) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    result[i] = gather(code, parts, fields, wanted[i]);
    if (wanted[i].bits == 1 && result[i].is_register()) result[i] = code.plain(result[i]);
  }
}

}  // namespace warpmat::ptx
