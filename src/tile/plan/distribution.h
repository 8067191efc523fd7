#pragma once

#include "catalog/form.h"
#include "tile/plan/tile.h"

namespace warpmat::tile {

struct Position {
  int row = 0, col = 0;

  constexpr bool operator==(const Position&) const = default;
  constexpr Position operator+(Position other) const { return {row + other.row, col + other.col}; }
  constexpr int along(catalog::Dim dim) const { return dim == catalog::Dim::row ? row : col; }
};

/// How a warp holds a tile: as a grid of pieces, each laid out as one instruction's operand. Pieces
/// on the edge may stick out, and their slots outside the tile hold anything. A lane numbers its
/// slots, and the words that hold them, piece after piece and the pieces row by row.
struct Distribution {
  Tile tile;
  Position piece_size;
  catalog::Layout layout;
  /// Where the vendor does not specify the layout, it is whatever this instruction loads.
  const catalog::Form* opaque_load = nullptr;

  /// Pieces like `operand`, whose element type need not be the tile's.
  static Distribution like(const catalog::Operand& operand, const Tile& tile);

  /// The same lanes and slots for a tile of another size or type.
  Distribution adapted_to(const Tile& other) const;

  bool is_opaque() const { return opaque_load != nullptr; }
  /// Whether a word holds its elements as memory does.
  bool is_dense() const { return layout.slot_bits == bits(tile.element); }
  /// Whether any piece sticks out of the tile.
  bool is_padded() const;
  /// Whether the lanes' slots hold each element once and nothing else.
  bool is_exact() const { return slots() * layout.lanes() == tile.rows * tile.cols; }

  /// How many pieces there are down and across.
  Position grid() const;
  int pieces() const { return grid().row * grid().col; }
  Position origin(int piece) const;

  int slots() const { return pieces() * layout.slots(); }
  int word_bits() const { return layout.slot_bits == 64 ? 64 : 32; }
  int words_per_piece() const;
  int words() const { return pieces() * words_per_piece(); }

  /// The element in a slot of a lane. It is the sum of what the lane and the slot give alone.
  Position position(int lane, int slot) const;
  /// A slot that holds the element, in some lane.
  int slot_of(Position element) const;
};

}  // namespace warpmat::tile
