#include "tile/emit/product.h"

#include "tile/emit/exchange.h"

namespace warpmat::tile {
namespace {

using enum Binary;

/// Rounds to the nearest value that has 10 bits of fraction. The matrix unit would cut them off.
Value round_to_tf32(Emitter& out, Value value) {
  const Type word = out.integer(32);
  if (vendor_of(out.target().chip) == Vendor::nvidia) {
    return out.bitcast(out.intrinsic("llvm.nvvm.f2tf32.rna", word, value), value.getType());
  }
  const Value raw = out.bitcast(value, word);
  const Value is_finite = out.apply(less, out.apply(bit_and, raw, 0x7fff'ffff), 0x7f80'0000);
  return out.bitcast(out.select(is_finite, out.apply(add, raw, 0x1000), raw), value.getType());
}

/// Padding along k meets real elements of the other factor's padding, so it must be zero.
Fragment with_zero_padding(Emitter& out, const Fragment& factor) {
  const Distribution& held = factor.distribution;
  const bool is_a = held.tile.role == Role::a;
  const int k = is_a ? held.tile.cols : held.tile.rows;
  if (k % (is_a ? held.piece_size.col : held.piece_size.row) == 0) return factor;
  const Coordinates limit = is_a ? Coordinates{{}, out.i32(k)} : Coordinates{out.i32(k), {}};
  Values elements = unpack(out, factor);
  const Value zero = out.zero(elements.front().getType());
  const std::vector<Site> all = sites(out, held);
  for (size_t slot = 0; slot < all.size(); ++slot) {
    if (all[slot].is_padding(held.tile)) {
      elements[slot] = zero;
    } else if (const Value is_inside = all[slot].is_within(out, limit)) {
      elements[slot] = out.select(is_inside, elements[slot], zero);
    }
  }
  return pack(out, held, elements);
}

/// Integers of 4 bits, for a unit that takes none.
Fragment as_bytes(Emitter& out, const Fragment& factor) {
  Tile tile = factor.distribution.tile;
  Values elements = unpack(out, factor);
  if (std::exchange(tile.element, Elem::s8) == Elem::s4) {
    for (Value& element : elements) element = out.apply(add, out.apply(bit_xor, element, 8), -8);
  }
  return pack(out, factor.distribution.adapted_to(tile), elements);
}

/// Tiles that `operand` can take, and whose sum is `factor`.
std::vector<Fragment> terms_of(Emitter& out, const Fragment& factor, const Distribution& taken,
                               const catalog::Operand& operand) {
  const Elem given = factor.distribution.tile.element;
  const bool is_widened = bits(given) < bits(taken.tile.element);
  std::vector<Fragment> terms{
      redistribute(out, is_widened ? as_bytes(out, factor) : factor, taken)};
  if (operand.type == Elem::tf32) {
    for (Value& word : terms.front().words) word = round_to_tf32(out, word);
  }
  if (given == Elem::u8 && taken.tile.element == Elem::s8) {
    // A unit that takes only signed bytes gets u as (u - 128) + 64 + 64.
    for (Value& word : terms.front().words) word = out.apply(bit_xor, word, 0x8080'8080);
    terms.insert(terms.end(), 2, Fragment{taken, Values(taken.words(), out.i32(0x4040'4040))});
  }
  for (Fragment& term : terms) term = with_zero_padding(out, term);
  return terms;
}

/// The sums with another element type, and held another way.
Fragment converted(Emitter& out, const Fragment& sums, const Distribution& wanted) {
  if (sums.distribution.tile == wanted.tile) return redistribute(out, sums, wanted);
  Values elements = unpack(out, sums);
  for (Value& element : elements)
    element = out.convert_float(element, out.scalar(wanted.tile.element));
  return redistribute(out, pack(out, sums.distribution.adapted_to(wanted.tile), elements), wanted);
}

void accumulate(Emitter& out, const catalog::Form& form, const Fragment& a, const Fragment& b,
                Fragment& sums) {
  // A piece of B or of the sums may be that of several instructions, side by side.
  const int beside = sums.distribution.piece_size.col / form.find("d")->cols;
  const int down = sums.distribution.grid().row, across = sums.distribution.grid().col * beside;
  const int deep = a.distribution.grid().col, count = sums.distribution.words_per_piece() / beside;
  const auto part = [&](const Fragment& whole, int index) {
    const int words = whole.distribution.words_per_piece() / beside;
    return llvm::ArrayRef(whole.words).slice(index * words, words);
  };
  const Type word = word_type(out, sums.distribution);
  const auto has_sign = [&](const Fragment& factor) {
    const ElemKind kind = info(factor.distribution.tile.element).kind;
    return out.constant(kind == ElemKind::signed_int, out.integer(1));
  };
  // With k outermost, neighbouring instructions do not wait for each other.
  for (int k = 0; k < deep; ++k) {
    for (int piece = 0; piece < down * across; ++piece) {
      const Values d = execute(out, form,
                               {{"a", a.piece(piece / across * deep + k)},
                                {"b", part(b, k * across + piece % across)},
                                {"c", part(sums, piece)},
                                {"signed_a", has_sign(a)},
                                {"signed_b", has_sign(b)}},
                               word);
      std::ranges::copy(d, sums.words.begin() + piece * count);
    }
  }
}

}  // namespace

Fragment multiply_add(Emitter& out, const Recipe& recipe, const Fragment& a, const Fragment& b,
                      const Fragment& c) {
  const catalog::Form& form = *recipe.form;
  const std::vector<Fragment> a_terms = terms_of(out, a, recipe.a, form.matrix("a"));
  const std::vector<Fragment> b_terms = terms_of(out, b, recipe.b, form.matrix("b"));
  Fragment sums = converted(out, c, recipe.c);
  for (const Fragment& a_term : a_terms) {
    for (const Fragment& b_term : b_terms) accumulate(out, form, a_term, b_term, sums);
  }
  return converted(out, sums, c.distribution);
}

}  // namespace warpmat::tile
