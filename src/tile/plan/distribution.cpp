#include "tile/plan/distribution.h"

#include <algorithm>
#include <bit>

namespace warpmat::tile {
namespace {

int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }

}  // namespace

Distribution Distribution::like(const catalog::Operand& operand, const Tile& tile) {
  const Distribution piece{.tile = {.element = operand.type},
                           .piece_size = {operand.rows, operand.cols},
                           .layout = operand.layout};
  return piece.adapted_to(tile);
}

Distribution Distribution::adapted_to(const Tile& other) const {
  Distribution adapted = *this;
  adapted.tile = other;
  if (const unsigned width = bits(other.element); width != layout.value_bits) {
    adapted.layout.value_bits = width;
    adapted.layout.slot_bits = std::bit_ceil(width);
    adapted.layout.first_bit = 0;
  }
  return adapted;
}

bool Distribution::is_padded() const {
  return tile.rows % piece_size.row != 0 || tile.cols % piece_size.col != 0;
}

Position Distribution::grid() const {
  return {divide_up(tile.rows, piece_size.row), divide_up(tile.cols, piece_size.col)};
}

Position Distribution::origin(int piece) const {
  const int across = grid().col;
  return {piece / across * piece_size.row, piece % across * piece_size.col};
}

int Distribution::words_per_piece() const {
  return divide_up(layout.slots() * layout.slot_bits, word_bits());
}

Position Distribution::position(int lane, int slot) const {
  const int per_piece = layout.slots();
  const catalog::Coordinate at = layout.element_at(lane, slot % per_piece);
  return origin(slot / per_piece) + Position{at.row, at.col};
}

int Distribution::slot_of(Position element) const {
  int slot = 0, weight = 1;
  for (const catalog::Digit& digit : layout.slot) {
    if (one_of(digit.dim, catalog::Dim::row, catalog::Dim::col)) {
      slot += element.along(digit.dim) / digit.step % digit.count * weight;
    }
    weight *= digit.count;
  }
  const int piece = element.row / piece_size.row * grid().col + element.col / piece_size.col;
  return piece * weight + slot;
}

}  // namespace warpmat::tile
