#include "tile/emit/exchange.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/Sequence.h>

namespace warpmat::tile {
namespace {

using catalog::Dim;
using enum Binary;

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

/// Reads elements of a fragment, at a place of each lane's choice.
class Reader {
 public:
  Reader(Emitter& out, const Fragment& source)
      : out_(out), held_(source.distribution), elements_(unpack(out, source)) {}

  const Values& elements() const { return elements_; }

  /// The element is in one of these slots of some lane.
  Value fetch(Coordinates at, const std::vector<int>& slots) {
    const auto [lane, in_piece] = held_.is_opaque()
                                      ? search(at)
                                      : Holder{number_of(out_, held_.layout.lane, at),
                                               number_of(out_, held_.layout.slot, at)};
    const Value piece = out_.apply(
        add, out_.apply(mul, out_.apply(div, at.row, held_.piece_size.row), held_.grid().col),
        out_.apply(div, at.col, held_.piece_size.col));
    const Value wanted = out_.apply(add, out_.apply(mul, piece, held_.layout.slots()), in_piece);
    Value found;
    for (const int slot : slots) {
      const Value offered = out_.shuffle(elements_[slot], lane);
      found = found ? out_.select(out_.apply(equal, wanted, slot), offered, found) : offered;
    }
    return found;
  }

 private:
  struct Holder {
    Value lane, slot;
  };

  /// The bits of a place within its piece, each 0 or 1.
  Values bits_of(Coordinates at) {
    Values all;
    for (const auto& [number, size] :
         {std::pair(at.row, held_.piece_size.row), std::pair(at.col, held_.piece_size.col)}) {
      for (int bit = 1; bit < size; bit *= 2) {
        all.push_back(out_.apply(rem, out_.apply(div, number, bit), 2));
      }
    }
    return all;
  }

  /// In an opaque layout each lane knows only its own places, so the lanes vote on each bit of
  /// them.
  Holder search(Coordinates at) {
    if (votes_.empty()) {
      const std::vector<Site> all = sites(out_, held_);
      for (const Site& site : llvm::ArrayRef(all).take_front(held_.layout.slots())) {
        Values& votes = votes_.emplace_back(bits_of(site.by_lane));
        for (Value& bit : votes) {
          bit = out_.intrinsic("llvm.nvvm.vote.ballot.sync", out_.integer(32),
                               {out_.i32(-1), out_.apply(equal, bit, 1)});
        }
      }
    }
    const Values wanted = bits_of(at);
    Value holders = out_.i32(0), slot = out_.i32(0);
    for (const auto [number, votes] : llvm::enumerate(votes_)) {
      Value agreeing = out_.i32(-1);
      for (const auto [ayes, bit] : llvm::zip(votes, wanted)) {
        agreeing =
            out_.apply(bit_and, agreeing, out_.apply(bit_xor, ayes, out_.apply(add, bit, -1)));
      }
      const Value is_elsewhere = out_.apply(equal, agreeing, 0);
      holders = out_.select(is_elsewhere, holders, agreeing);
      slot = out_.select(is_elsewhere, slot, out_.i32(number));
    }
    const Value zero_is_poison = out_.constant(0, out_.integer(1));
    return {out_.intrinsic("llvm.cttz", out_.integer(32), {holders, zero_is_poison}), slot};
  }

  Emitter& out_;
  const Distribution& held_;
  Values elements_;
  std::vector<Values> votes_;  ///< for each slot and bit, the lanes whose place has that bit
};

/// Every slot of the pieces that a site can be in.
std::vector<int> slots_near(const Distribution& held, Position first, Position reach) {
  std::vector<int> slots;
  const Position last = first + reach;
  for (int piece = 0; piece < held.pieces(); ++piece) {
    const Position start = held.origin(piece), end = start + held.piece_size;
    if (start.row > last.row || start.col > last.col || end.row <= first.row ||
        end.col <= first.col) {
      continue;
    }
    llvm::append_range(slots,
                       llvm::seq(piece * held.layout.slots(), (piece + 1) * held.layout.slots()));
  }
  return slots;
}

/// The slots of `held` from which a slot of `wanted` is filled.
struct Sources {
  std::vector<int> slots;
  bool stay_in_lane = true;
};

Sources sources_of(const Distribution& held, const Distribution& wanted, int slot,
                   const Site& site) {
  if (held.is_opaque() || wanted.is_opaque())
    return {slots_near(held, site.fixed, site.reach), false};
  Sources found;
  for (int lane = 0; lane < wanted.layout.lanes(); ++lane) {
    const Position at = wanted.position(lane, slot);
    if (at.row >= held.tile.rows || at.col >= held.tile.cols) continue;
    const int from = held.slot_of(at);
    found.stay_in_lane = found.stay_in_lane && held.position(lane, from) == at;
    if (std::ranges::count(found.slots, from) == 0) found.slots.push_back(from);
  }
  return found;
}

/// A layout of our own choice, for a tile whose layout is opaque.
Distribution known_like(const Distribution& opaque) {
  Distribution known{opaque.tile, {8, 8}, opaque.layout};
  known.layout.lane = {{Dim::col, 4, 2}, {Dim::row, 8, 1}};
  known.layout.slot = {{Dim::col, 2, 1}};
  return known;
}

}  // namespace

Fragment redistribute(Emitter& out, const Fragment& source, const Distribution& wanted) {
  const Distribution& held = source.distribution;
  if (held.layout == wanted.layout && held.opaque_load == wanted.opaque_load) {
    return {wanted, source.words};
  }
  Reader reader(out, source);
  const Values& elements = reader.elements();
  if (held.is_opaque() && held.opaque_load == wanted.opaque_load) {
    return pack(out, wanted, elements);
  }
  const std::vector<Site> all = sites(out, wanted);
  Values moved(all.size(), out.zero(elements.front().getType()));
  for (const auto [slot, site] : llvm::enumerate(all)) {
    const auto [slots, stay_in_lane] = sources_of(held, wanted, slot, site);
    if (slots.empty()) continue;
    moved[slot] = stay_in_lane && slots.size() == 1 ? elements[slots.front()]
                                                    : reader.fetch(site.coordinates(out), slots);
  }
  return pack(out, wanted, moved);
}

Fragment reduce(Emitter& out, const Fragment& source, Dim dim, const Tile& result, Value identity,
                llvm::function_ref<Value(Value, Value)> combine) {
  const Distribution& held = source.distribution;
  if (held.is_opaque()) {
    return reduce(out, redistribute(out, source, known_like(held)), dim, result, identity, combine);
  }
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
  Reader reader(out, source);
  const Values& elements = reader.elements();
  if (!held.is_exact()) {
    const Value number = out.apply(add, out.apply(mul, index, held.layout.lanes()), out.lane());
    const Coordinates at{out.apply(div, number, held.tile.cols),
                         out.apply(rem, number, held.tile.cols)};
    return reader.fetch(at, slots_near(held, {}, {held.tile.rows, held.tile.cols}));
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
  if (!held.is_exact()) {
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
