#pragma once

#include <cstdint>
#include <vector>

#include "support/few.h"

namespace warpmat::catalog {

/// What one digit of a lane or slot number stands for.
enum class Dim : uint8_t {
  row,
  col,
  block,     ///< which of several independent matrices
  copy,      ///< every value of the digit holds the same element
  selector,  ///< only the places that match the instruction's selector operand are read
  unused,    ///< only places where the digit is 0 hold anything
};

/// A digit with `count` values, each `step` further along `dim`.
struct Digit {
  Dim dim;
  int16_t count;
  int16_t step = 1;

  constexpr bool operator==(const Digit&) const = default;
};

/// A number in mixed radix, least significant digit first.
using Digits = Few<Digit, 7>;

/// A position along each `Dim`. Rows and columns are those of the operand: A is M x K, B is K x N.
struct Coordinate {
  int row = 0;
  int col = 0;
  int block = 0;
  int copy = 0;
  int selector = 0;
  bool unused = false;

  constexpr bool operator==(const Coordinate&) const = default;
};

/// Which element of a matrix each lane holds in each slot, a slot being the room for one element in
/// an operand's registers. Write the lane and slot numbers in their digits, and add up the steps.
///
/// The accumulator of mma.m16n8k16 is
///
///     .lane = {{col, 4, 2}, {row, 8, 1}}, .slot = {{col, 2, 1}, {row, 2, 8}}
///
/// Lane 6 has the digits (2, 1) and slot 3 has (1, 1), so that place holds the element in column
/// 2*2 + 1*1 = 5 of row 1*1 + 1*8 = 9.
struct Layout {
  Digits lane;
  Digits slot;
  uint8_t slot_bits = 0;   ///< slots follow each other from bit 0 of the first register
  uint8_t first_bit = 0;   ///< where the value starts in its slot
  uint8_t value_bits = 0;  ///< less than `slot_bits` if the value is padded
  /// Sparse A and its metadata: a slot stands for this many columns of the uncompressed matrix,
  /// starting at its own, and holds the half of them that is stored, or their positions.
  uint8_t cols_per_slot = 1;
  /// False where the vendor does not say (wmma). The digits are then the simulator's stand-in,
  /// which compiled code must not rely on.
  bool specified = true;

  constexpr bool operator==(const Layout&) const = default;
  constexpr bool empty() const { return lane.empty() && slot.empty(); }

  int lanes() const;
  int slots() const;
  Coordinate element_at(int lane_number, int slot_number) const;
};

/// Where one element is held. `reg` counts 32-bit registers; a wider value goes on into the next.
struct Place {
  int block, row, col;
  int lane, reg, bit_lo, bit_hi;

  constexpr auto operator<=>(const Place&) const = default;
};

/// Every element's place or places, ordered by element, for one value of the selector.
std::vector<Place> places(const Layout& layout, int selector = 0);

}  // namespace warpmat::catalog
