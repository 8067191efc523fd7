#include "matmul/emit/layouts.h"

#include <algorithm>

namespace warpmat::matmul {

Distribution distribution_of(const tile::Tile& tile, const catalog::Digits& lane,
                             const catalog::Digits& slot) {
  const auto width = static_cast<uint8_t>(bits(tile.element));
  const catalog::Layout layout{.lane = lane, .slot = slot, .slot_bits = width, .value_bits = width};
  const catalog::Coordinate last = layout.element_at(layout.lanes() - 1, layout.slots() - 1);
  return {tile, {last.row + 1, last.col + 1}, layout};
}

Distribution in_runs(const tile::Tile& tile, Major major, int run, int lanes) {
  const int in_line =
      std::clamp(Position{tile.rows, tile.cols}.along(along(major)) / run, 1, lanes);
  return distribution_of(tile,
                         {digit(along(major), in_line, run), digit(across(major), lanes / in_line)},
                         {digit(along(major), run)});
}

Fragment part_of(const Fragment& whole, Position origin, Position size) {
  const Distribution& all = whole.distribution;
  Fragment part{all};
  part.distribution.tile.rows = size.row;
  part.distribution.tile.cols = size.col;
  for (int piece = 0; piece < part.distribution.pieces(); ++piece) {
    const Position at = origin + part.distribution.origin(piece);
    llvm::append_range(part.words, whole.piece(at.row / all.piece_size.row * all.grid().col +
                                               at.col / all.piece_size.col));
  }
  return part;
}

Fragment zeros(Builder& out, const Distribution& distribution) {
  return {distribution, Values(distribution.words(), out.zero(word_type(out, distribution)))};
}

Values added(Builder& out, const Values& left, const Values& right) {
  Values sums;
  for (const auto [one, other] : llvm::zip(left, right)) sums.push_back(out.add(one, other));
  return sums;
}

}  // namespace warpmat::matmul
