#include "catalog/layout.h"

#include <algorithm>

namespace warpmat::catalog {
namespace {

int values_of(const Digits& digits) {
  int product = 1;
  for (const Digit& digit : digits) product *= digit.count;
  return product;
}

void advance(Coordinate& at, const Digits& digits, int number) {
  for (const Digit& digit : digits) {
    const int distance = number % digit.count * digit.step;
    number /= digit.count;
    switch (digit.dim) {
      case Dim::row: at.row += distance; break;
      case Dim::col: at.col += distance; break;
      case Dim::block: at.block += distance; break;
      case Dim::copy: at.copy += distance; break;
      case Dim::selector: at.selector += distance; break;
      case Dim::unused: at.unused |= distance != 0; break;
    }
  }
}

}  // namespace

int Layout::lanes() const { return values_of(lane); }
int Layout::slots() const { return values_of(slot); }

Coordinate Layout::element_at(int lane_number, int slot_number) const {
  Coordinate at;
  advance(at, lane, lane_number);
  advance(at, slot, slot_number);
  return at;
}

std::vector<Place> places(const Layout& layout, int selector) {
  std::vector<Place> all;
  for (int lane = 0; lane < layout.lanes(); ++lane) {
    for (int slot = 0; slot < layout.slots(); ++slot) {
      const Coordinate at = layout.element_at(lane, slot);
      if (at.unused || at.selector != selector) continue;
      const int bit = slot * layout.slot_bits + layout.first_bit;
      for (int col = at.col; col < at.col + layout.cols_per_slot; ++col) {
        all.push_back({.block = at.block,
                       .row = at.row,
                       .col = col,
                       .lane = lane,
                       .reg = bit / 32,
                       .bit_lo = bit % 32,
                       .bit_hi = bit % 32 + layout.value_bits - 1});
      }
    }
  }
  std::ranges::sort(all);
  return all;
}

}  // namespace warpmat::catalog
