#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "target/space.h"

namespace warpmat::ptx {

enum class Reg : uint8_t { pred, b16, b32, b64, b128 };

/// The narrowest kind of register that holds so many bits.
constexpr Reg reg_for(int bits) {
  if (bits <= 16) return bits == 1 ? Reg::pred : Reg::b16;
  if (bits <= 64) return bits <= 32 ? Reg::b32 : Reg::b64;
  return Reg::b128;
}

constexpr int width_of(Reg reg) { return reg == Reg::pred ? 1 : 8 << static_cast<int>(reg); }

constexpr int register_bits(int bits) { return width_of(reg_for(bits)); }

constexpr uint64_t low_mask(int bits) {
  return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
}

/// A scalar of the program, and how to get it. Taking a value apart, adding a constant to a pointer
/// and making a pointer generic only change this description. The instructions come when a use
/// needs them, which it often does not: an address takes an offset and a space, and the lanes of a
/// vector go back into the register that they came from.
struct Operand {
  enum class Kind : uint8_t { undefined, constant, float_constant, reg, symbol };

  /// A constant, sign-extended, or what is still to be added to a register or symbol.
  int64_t value = 0;
  uint32_t number = 0;  ///< of the symbol, or of the register among those of all kinds
  uint8_t bits = 0;     ///< a register may be wider, and then holds anything in the rest
  uint8_t shift = 0;    ///< where the bits start in the register
  /// For a generic pointer, the space that it is known to point into. What is held is then the
  /// address within that space.
  Space space = Space::generic;
  Kind kind : 3 = Kind::undefined;
  Reg reg : 3 = Reg::pred;
  bool zero_above : 1 = false;  ///< the rest of the register is known to be zero
  bool read_only : 1 = false;   ///< nothing writes where it points while the kernel runs

  bool is_undefined() const { return kind == Kind::undefined; }
  bool is_constant() const { return kind == Kind::constant; }
  bool is_register() const { return kind == Kind::reg; }
  /// Whether it is bits of a register, with no arithmetic pending.
  bool is_slice() const { return is_register() && value == 0 && space == Space::generic; }
  uint64_t unsigned_value() const { return value & low_mask(bits); }
};

constexpr Operand undefined(int bits) { return {.bits = static_cast<uint8_t>(bits)}; }

constexpr Operand constant(int bits, uint64_t value) {
  const int unused = bits < 64 ? 64 - bits : 0;
  return {.value = static_cast<int64_t>(value << unused) >> unused,
          .bits = static_cast<uint8_t>(bits),
          .kind = Operand::Kind::constant};
}

/// A value of any type: its scalars in order, with those of over 64 bits cut up, low bits first.
using Parts = std::span<const Operand>;

/// Where a part lies in the memory image of its value, in bits.
struct Field {
  uint32_t offset;
  uint8_t bits;

  uint32_t end() const { return offset + bits; }
};

using Fields = std::span<const Field>;

/// PTX's types for a register that holds so many bits.
constexpr std::string_view bit_type(int bits) {
  constexpr std::string_view names[] = {".pred", ".b16", ".b32", ".b64", ".b128"};
  return names[static_cast<int>(reg_for(bits))];
}

constexpr std::string_view int_type(int bits, bool is_signed = false) {
  constexpr std::string_view names[2][3] = {{".u16", ".u32", ".u64"}, {".s16", ".s32", ".s64"}};
  return names[is_signed][bits <= 16 ? 0 : bits <= 32 ? 1 : 2];
}

/// Whether other threads can change or see the memory, so that ordering and `volatile` matter.
constexpr bool is_observable(Space space) {
  return space != Space::local && space != Space::constant && space != Space::param;
}

/// The qualifier that names a space in an instruction.
constexpr std::string_view qualifier(Space space) {
  switch (space) {
    case Space::global: return ".global";
    case Space::shared: return ".shared";
    case Space::constant: return ".const";
    case Space::local: return ".local";
    case Space::cluster: return ".shared::cluster";
    case Space::param: return ".param";
    default: return "";
  }
}

}  // namespace warpmat::ptx
