#include "catalog/layout.h"

#include <numeric>

namespace warpmat::catalog {
namespace {

int values_of(const Digits& digits) {
  int product = 1;
  for (const Digit& digit : digits) product *= digit.count;
  return product;
}

void advance(Coordinate& at, const Digits& digits, int number) {
  for (const Digit& digit : digits) {
    if (number == 0) return;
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
  std::vector<Coordinate> slots(layout.slots());
  for (int slot = 0; slot < std::ssize(slots); ++slot) slots[slot] = layout.element_at(0, slot);
  const auto each_place = [&](auto visit) {
    for (int lane = 0; lane < layout.lanes(); ++lane) {
      const Coordinate base = layout.element_at(lane, 0);
      for (int bit = layout.first_bit; const Coordinate& at : slots) {
        const bool is_read = !base.unused && !at.unused && base.selector + at.selector == selector;
        for (int col = 0; is_read && col < layout.cols_per_slot; ++col) {
          visit(Place{base.block + at.block, base.row + at.row, base.col + at.col + col, lane,
                      bit / 32, bit % 32, bit % 32 + layout.value_bits - 1});
        }
        bit += layout.slot_bits;
      }
    }
  };

  // A counting sort: first how many places each element has, then each into its position.
  const Coordinate last = layout.element_at(layout.lanes() - 1, layout.slots() - 1);
  const int rows = last.row + 1, cols = last.col + layout.cols_per_slot;
  const auto element = [&](const Place& at) { return (at.block * rows + at.row) * cols + at.col; };
  std::vector<int> next((last.block + 1) * rows * cols + 1);
  each_place([&](const Place& at) { ++next[element(at) + 1]; });
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Place> all(next.back());
  each_place([&](const Place& at) { all[next[element(at)]++] = at; });
  return all;
}

}  // namespace warpmat::catalog
