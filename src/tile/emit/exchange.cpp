#include "tile/emit/exchange.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "support/error.h"

namespace warpmat::tile {
namespace {

using catalog::Dim;
using enum Binary;

void require_known_layout(const Distribution& distribution, std::string_view purpose) {
  if (!distribution.is_opaque()) return;
  fail({},
       "{} does not say which lane holds which element, so it cannot {}; the family mma, from "
       "sm_75 on, can",
       distribution.opaque_load->family, purpose);
}

/// The number whose `digits` lead to an element: the lane that holds it, or its slot in a piece.
Value number_of(Emitter& out, const catalog::Digits& digits, Coordinates at) {
  Value number = out.i32(0);
  int weight = 1;
  for (const catalog::Digit& digit : digits) {
    if (one_of(digit.dim, Dim::row, Dim::col)) {
      const Value steps = out.apply(div, digit.dim == Dim::row ? at.row : at.col, digit.step);
      number = out.apply(add, number, out.apply(mul, out.apply(rem, steps, digit.count), weight));
    }
    weight *= digit.count;
  }
  return number;
}

/// The element at a place of each lane's choice, which is in one of these slots of some lane.
Value fetch(Emitter& out, const Distribution& source, const Values& elements, Coordinates at,
            const std::vector<int>& slots) {
  const Value lane = number_of(out, source.layout.lane, at);
  const Value piece = out.apply(
      add, out.apply(mul, out.apply(div, at.row, source.piece_size.row), source.grid().col),
      out.apply(div, at.col, source.piece_size.col));
  const Value wanted = out.apply(add, out.apply(mul, piece, source.layout.slots()),
                                 number_of(out, source.layout.slot, at));
  Value found;
  for (const int slot : slots) {
    const Value offered = out.shuffle(elements[slot], lane);
    found = found ? out.select(out.apply(equal, wanted, slot), offered, found) : offered;
  }
  return found;
}

std::vector<int> every_slot(const Distribution& distribution) {
  std::vector<int> slots(distribution.slots());
  std::iota(slots.begin(), slots.end(), 0);
  return slots;
}

/// Whether the lanes' slots hold each element once and nothing else.
bool is_exact(const Distribution& distribution) {
  const Tile& tile = distribution.tile;
  return distribution.slots() * distribution.layout.lanes() == tile.rows * tile.cols;
}

}  // namespace

Fragment redistribute(Emitter& out, const Fragment& source, const Distribution& wanted) {
  const Distribution& held = source.distribution;
  if (held.layout == wanted.layout && held.opaque_load == wanted.opaque_load) {
    return {wanted, source.words};
  }
  const Values elements = unpack(out, source);
  if (held.is_opaque() && held.opaque_load == wanted.opaque_load)
    return pack(out, wanted, elements);
  require_known_layout(held, "hand a tile to an instruction of another role, shape or type");

  const std::vector<Site> all = sites(out, wanted);
  Values moved(all.size(), out.zero(elements.front().getType()));
  for (size_t slot = 0; slot < all.size(); ++slot) {
    std::vector<int> slots = wanted.is_opaque() ? every_slot(held) : std::vector<int>();
    bool stays = !wanted.is_opaque();
    for (int lane = 0; lane < wanted.layout.lanes() && !wanted.is_opaque(); ++lane) {
      const Position at = wanted.position(lane, slot);
      if (at.row >= held.tile.rows || at.col >= held.tile.cols) continue;
      const int from = held.slot_of(at);
      stays = stays && held.position(lane, from) == at;
      if (std::ranges::count(slots, from) == 0) slots.push_back(from);
    }
    if (slots.empty()) continue;
    moved[slot] = stays && slots.size() == 1
                      ? elements[slots.front()]
                      : fetch(out, held, elements, all[slot].coordinates(out), slots);
  }
  return pack(out, wanted, moved);
}

Fragment reduce(Emitter& out, const Fragment& source, Dim dim, const Tile& result, Value identity,
                llvm::function_ref<Value(Value, Value)> combine) {
  const Distribution& held = source.distribution;
  require_known_layout(held, "reduce rows or columns");
  const Dim kept = dim == Dim::row ? Dim::col : Dim::row;
  const Coordinates size = size_of(out, held.tile);
  const Coordinates length =
      dim == Dim::row ? Coordinates{size.row, {}} : Coordinates{{}, size.col};

  std::map<int, Value> lines;
  const Values elements = unpack(out, source);
  const std::vector<Site> all = sites(out, held);
  for (size_t slot = 0; slot < all.size(); ++slot) {
    const Value is_inside = all[slot].is_within(out, length);
    const Value element =
        is_inside ? out.select(is_inside, elements[slot], identity) : elements[slot];
    Value& line = lines[all[slot].fixed.along(kept)];
    line = line ? combine(line, element) : element;
  }
  int weight = 1;
  for (const catalog::Digit& digit : held.layout.lane) {
    for (int bit = 1; digit.dim == dim && bit < digit.count; bit *= 2) {
      const Value partner = out.apply(bit_xor, out.lane(), weight * bit);
      for (auto& [place, line] : lines) line = combine(line, out.shuffle(line, partner));
    }
    weight *= digit.count;
  }

  const Distribution filled = held.adapted_to(result);
  Values totals(filled.slots());
  for (int slot = 0; slot < filled.slots(); ++slot) {
    totals[slot] = lines.at(filled.position(0, slot).along(kept));
  }
  return pack(out, filled, totals);
}

// Where slots are padded or copied, lanes own the elements in turn, row by row.

Value extract_own(Emitter& out, const Fragment& source, Value index) {
  const Distribution& held = source.distribution;
  const Values elements = unpack(out, source);
  if (!is_exact(held)) {
    require_known_layout(held, "give a lane its own elements of a tile that it pads or repeats");
    const Value number = out.apply(add, out.apply(mul, index, held.layout.lanes()), out.lane());
    const Coordinates at{out.apply(div, number, held.tile.cols),
                         out.apply(rem, number, held.tile.cols)};
    return fetch(out, held, elements, at, every_slot(held));
  }
  if (const std::optional<int64_t> slot = out.known(index)) return elements[*slot];
  Value found = elements.front();
  for (int slot = 1; slot < held.slots(); ++slot) {
    found = out.select(out.apply(equal, index, slot), elements[slot], found);
  }
  return found;
}

Fragment insert_own(Emitter& out, const Fragment& source, Value index, Value element) {
  const Distribution& held = source.distribution;
  Values elements = unpack(out, source);
  if (!is_exact(held)) {
    const std::vector<Site> all = sites(out, held);
    for (size_t slot = 0; slot < all.size(); ++slot) {
      const Coordinates at = all[slot].coordinates(out);
      const Value number = out.apply(add, out.apply(mul, at.row, held.tile.cols), at.col);
      const Value owner = out.apply(rem, number, held.layout.lanes());
      const Value is_meant =
          out.apply(equal, out.shuffle(index, owner), out.apply(div, number, held.layout.lanes()));
      elements[slot] = out.select(is_meant, out.shuffle(element, owner), elements[slot]);
    }
  } else if (const std::optional<int64_t> only = out.known(index)) {
    elements[*only] = element;
  } else {
    for (int slot = 0; slot < held.slots(); ++slot) {
      elements[slot] = out.select(out.apply(equal, index, slot), element, elements[slot]);
    }
  }
  return pack(out, held, elements);
}

}  // namespace warpmat::tile
