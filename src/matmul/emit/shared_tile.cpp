#include "matmul/emit/shared_tile.h"

#include <algorithm>

#include "matmul/emit/layouts.h"

namespace warpmat::matmul {
namespace {

constexpr int all_banks = 128;

/// What an offset is XORed with. It is linear, so the keys of an offset's parts can be found apart.
template <class T>
T key_of(T offset, int pitch) {
  if (pitch >= all_banks) return offset / pitch % 8 * 16;
  // The last term parts lines that are four apart, which a store that turns a tile writes at once.
  const T pair = offset / all_banks;
  return pair % 4 * 16 ^ (pair & 2) * 32;
}

}  // namespace

std::pair<Int, int> SharedTile::offset(Builder& out, tile::Coordinates varying,
                                       Position fixed) const {
  const int bytes = bits(element) / 8;
  const auto flat = [&](auto row, auto col) {
    return major == Major::row ? row * pitch + col * bytes : col * pitch + row * bytes;
  };
  const Int moving = flat(out.of(varying.row), out.of(varying.col));
  const int still = flat(fixed.row, fixed.col);
  if (padding > 0) return {moving, start + still};
  constexpr int swizzled_bits = all_banks - 16;
  return {moving ^ key_of(moving, pitch) ^ ((still & swizzled_bits) ^ key_of(still, pitch)),
          start + (still & ~swizzled_bits)};
}

Distribution SharedTile::filled_by(const tile::Tile& tile, int run, int lanes) const {
  const int line = pitch - padding;
  const Dim down = across(major);
  // A lane that copies several runs of one line needs just one pointer for them.
  const int in_banks = all_banks * 8 / bits(element) / run;
  if (padding == 0 && line > all_banks &&
      lanes / in_banks <= Position{tile.rows, tile.cols}.along(down)) {
    return distribution_of(tile,
                           {digit(along(major), in_banks, run), digit(down, lanes / in_banks)},
                           {digit(along(major), run)});
  }
  if (padding == 0 || line >= all_banks) return in_runs(tile, major, run, lanes);
  // Of lines this short, those that are `apart` fill the banks without overlapping.
  const int in_line = line * 8 / bits(element) / run, together = all_banks / line;
  const int apart = line / padding, rest = lanes / (in_line * together);
  const int between = std::min(apart, rest);
  return distribution_of(tile,
                         {digit(along(major), in_line, run), digit(down, together, apart),
                          digit(down, between), digit(down, rest / between, together * apart)},
                         {digit(along(major), run), digit(down, apart / between, between)});
}

tile::Window SharedTile::window(Builder& out, Int buffer, tile::Coordinates origin,
                                Position fixed) const {
  const int line = pitch * 8 / bits(element);
  const tile::Amount next{out.i64(1)}, below{out.i64(line), line & -line};
  return {.space = Space::shared,
          .alignment_bits = 8L * widest_access,
          .row_step = major == Major::row ? below : next,
          .col_step = major == Major::row ? next : below,
          .address = [&out, buffer, origin, fixed, *this](tile::Coordinates by_lane, Position at) {
            const auto [moving, still] = offset(out,
                                                {out.of(origin.row) + out.of(by_lane.row),
                                                 out.of(origin.col) + out.of(by_lane.col)},
                                                fixed + at);
            const Value in_buffer = out.advance(out.advance(out.shared(), moving, 8), buffer, 8);
            return out.advance(in_buffer, out.i32(still), 8);
          }};
}

}  // namespace warpmat::matmul
