#include "tile/plan/reorder.h"

#include <algorithm>
#include <bit>
#include <vector>

#include <llvm/ADT/SmallVector.h>

namespace warpmat::tile {
namespace {

using catalog::Digit;
using catalog::Dim;
using catalog::Layout;
using Bits = llvm::SmallVector<Digit, 16>;

/// The digits of the slot's number and then of the lane's, in twos.
Bits bits_of(const Layout& layout) {
  Bits all;
  for (const catalog::Digits& digits : {layout.slot, layout.lane}) {
    for (const Digit& digit : digits) {
      for (int weight = 1; weight < digit.count; weight *= 2)
        all.push_back({digit.dim, 2, static_cast<int16_t>(weight * digit.step)});
    }
  }
  return all;
}

catalog::Digits joined(std::span<const Digit> bits) {
  catalog::Digits digits;
  for (size_t first = 0, end = 0; first < bits.size(); first = end) {
    Digit digit = bits[first];
    for (end = first + 1;
         end < bits.size() &&
         bits[end] == Digit{digit.dim, 2, static_cast<int16_t>(digit.count * digit.step)};
         ++end)
      digit.count *= 2;
    digits.push_back(digit);
  }
  return digits;
}

size_t slot_bit_count(const Layout& layout) { return std::countr_zero<unsigned>(layout.slots()); }

/// The reverse of `bits_of`, for as many lanes as there were.
void set_bits(Layout& layout, std::span<const Digit> bits) {
  const size_t lane_bits = std::countr_zero<unsigned>(layout.lanes());
  layout.slot = joined(bits.first(bits.size() - lane_bits));
  layout.lane = joined(bits.last(lane_bits));
}

/// The steps along `dim`, and how many of them are a slot's.
std::pair<std::vector<int>, size_t> steps_along(const Layout& layout, Dim dim) {
  const Bits all = bits_of(layout);
  std::vector<int> steps;
  for (const Digit& bit : all) {
    if (bit.dim == dim) steps.push_back(bit.step);
  }
  return {steps,
          std::ranges::count(std::span(all).first(slot_bit_count(layout)), dim, &Digit::dim)};
}

bool can_reorder(const Recipe& recipe) {
  return std::ranges::none_of(std::array{&recipe.a, &recipe.b, &recipe.c},
                              [](const Distribution* one) {
                                return one->is_opaque() || one->is_padded() || !one->is_dense();
                              });
}

}  // namespace

void reorder_k(Recipe& recipe) {
  if (!can_reorder(recipe) ||
      steps_along(recipe.a.layout, Dim::col) != steps_along(recipe.b.layout, Dim::row))
    return;
  for (const auto& [layout, k] :
       {std::pair(&recipe.a.layout, Dim::col), {&recipe.b.layout, Dim::row}}) {
    Bits all = bits_of(*layout);
    int16_t step = 1;
    for (Digit& bit : all) {
      if (bit.dim == k) bit.step = std::exchange(step, 2 * step);
    }
    set_bits(*layout, all);
  }
}

void reorder_columns(Recipe& recipe) {
  if (!can_reorder(recipe) || recipe.c.grid().col % 2 != 0) return;
  for (Distribution* held : {&recipe.b, &recipe.c}) {
    Bits all = bits_of(held->layout);
    for (Digit& bit : all) bit.step *= bit.dim == Dim::col && bit.step > 1 ? 2 : 1;
    all.insert(all.begin() + slot_bit_count(held->layout), {Dim::col, 2, 2});
    set_bits(held->layout, all);
    held->piece_size.col *= 2;
  }
}

std::optional<Distribution> transposed_by(const catalog::Form& transposer, Distribution held) {
  const Layout &from = transposer.find("a")->layout, &to = transposer.result()->layout;
  if (held.is_opaque() || !held.is_dense() || held.layout.slot_bits != from.slot_bits ||
      held.layout.slots() % from.slots() != 0) {
    return std::nullopt;
  }
  const Bits sources = bits_of(from), targets = bits_of(to), before = bits_of(held.layout);
  // The bits that count words stay out of it.
  const auto place = [&](size_t bit) {
    return bit < slot_bit_count(from) ? bit
                                      : bit + slot_bit_count(held.layout) - slot_bit_count(from);
  };
  Bits after = before;
  for (size_t bit = 0; bit < targets.size(); ++bit)
    after[place(bit)] = before[place(std::ranges::find(sources, targets[bit]) - sources.begin())];
  set_bits(held.layout, after);
  return held;
}

}  // namespace warpmat::tile
