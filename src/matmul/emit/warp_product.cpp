#include "matmul/emit/warp_product.h"

#include <algorithm>

#include "matmul/emit/layouts.h"
#include "support/error.h"
#include "tile/emit/product.h"

namespace warpmat::matmul {
namespace {

using tile::Role;

/// The same lanes, each of which holds `run` elements that follow each other along k.
Distribution with_runs(const Distribution& taken, Dim k, int run) {
  catalog::Digits lane;
  int step = run;
  for (const catalog::Digit& one : taken.layout.lane) {
    lane.push_back(one.dim == k ? digit(k, one.count, std::exchange(step, step * one.count)) : one);
  }
  return distribution_of(taken.tile, lane, {digit(k, run)});
}

/// The words of each piece that instruction number `index` takes.
Fragment share_of(const Fragment& slice, Distribution taken, int index) {
  taken.tile.element = slice.distribution.tile.element;
  const int count = taken.words_per_piece();
  Fragment share{taken};
  for (int piece = 0; piece < taken.pieces(); ++piece) {
    llvm::append_range(share.words, slice.piece(piece).slice(index * count, count));
  }
  return share;
}

}  // namespace

WarpProduct::WarpProduct(const Problem& problem, const Unit& unit, const Schedule& schedule)
    : plan_(unit.target, unit.family) {
  const int rows = schedule.m / schedule.warps_m, cols = schedule.n / schedule.warps_n;
  // Deeper instructions would only take more registers for the slices in flight.
  const int deepest = (unit.is_nvidia() ? 32 : 64) / problem.a.element_bytes();
  a.tile = {rows, deepest, unit.types.a, Role::a};
  b.tile = {deepest, cols, unit.types.b, Role::b};
  sums.tile = {rows, cols, problem.sum};
  if (unit.in_registers == nullptr) {
    plan_plain(problem, unit.target.wave);
    return;
  }

  plan_.note_load(a.tile, unit.staged_major(problem.a));
  plan_.note_load(b.tile, unit.staged_major(problem.b));
  recipe_ = plan_.multiply(a.tile, b.tile, sums.tile);
  recipe_->a.tile.cols = recipe_->b.tile.rows = recipe_->form->shape.k;
  if (recipe_->c.is_padded() || recipe_->form->shape.k > schedule.k) {
    refuse("a warp's share of the tile is smaller than {}", recipe_->form->name);
  }
  a = recipe_->a;
  b = recipe_->b;
  sums = recipe_->c;
  a.tile.element = problem.a.element;
  b.tile.element = problem.b.element;
  if (!unit.is_nvidia()) plan_long_runs(schedule.k);
}

/// A sum does not care in which order k comes, if both factors agree. So one wide load can serve
/// several instructions.
void WarpProduct::plan_long_runs(int stage_depth) {
  const int slots = a.layout.slots();
  const int instructions =
      std::clamp(8 * widest_access / (slots * bits(a.tile.element)), 1, stage_depth / depth());
  a.tile.cols = b.tile.rows = depth() * instructions;
  a = with_runs(a, Dim::col, slots * instructions);
  b = with_runs(b, Dim::row, slots * instructions);
}

/// A lane has a square of each piece, and loads `run` elements of a factor at once, whichever way
/// that lies.
void WarpProduct::plan_plain(const Problem& problem, int wave) {
  const int run = widest_access / problem.a.element_bytes();
  const auto spread = [&](const View& factor, Dim dim, int lanes) {
    return factor.inner() == Axis::k ? std::pair(digit(dim, lanes), digit(dim, run, lanes))
                                     : std::pair(digit(dim, lanes, run), digit(dim, run));
  };
  const auto slots = [&](const View& factor, Dim k, catalog::Digit own) -> catalog::Digits {
    if (factor.inner() == Axis::k) return {digit(k, run), own};
    return {own, digit(k, run)};
  };
  const auto [row_lanes, row_slots] = spread(problem.a, Dim::row, wave / 8);
  const auto [col_lanes, col_slots] = spread(problem.b, Dim::col, 8);
  a.tile.cols = b.tile.rows = run;
  a = distribution_of(a.tile, {digit(Dim::copy, 8), row_lanes},
                      slots(problem.a, Dim::col, row_slots));
  b = distribution_of(b.tile, {col_lanes, digit(Dim::copy, wave / 8)},
                      slots(problem.b, Dim::row, col_slots));
  sums = distribution_of(sums.tile, {col_lanes, row_lanes}, {col_slots, row_slots});
}

Fragment WarpProduct::multiply_plainly(Builder& out, const Fragment& left, const Fragment& right,
                                       Fragment total) const {
  for (int k = 0; k < depth(); ++k) {
    for (int slot = 0; slot < sums.slots(); ++slot) {
      const auto [row, col] = sums.position(0, slot);
      total.words[slot] = out.multiply_add(left.words[a.slot_of({row, k})],
                                           right.words[b.slot_of({k, col})], total.words[slot]);
    }
  }
  return total;
}

Fragment WarpProduct::multiply_add(Builder& out, const Fragment& left, const Fragment& right,
                                   Fragment total) const {
  if (!recipe_) return multiply_plainly(out, left, right, std::move(total));
  for (int i = 0; i < depth() / recipe_->form->shape.k; ++i) {
    total = tile::multiply_add(out, *recipe_, share_of(left, recipe_->a, i),
                               share_of(right, recipe_->b, i), total);
  }
  return total;
}

}  // namespace warpmat::matmul
