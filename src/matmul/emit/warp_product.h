#pragma once

#include "matmul/emit/builder.h"
#include "tile/plan/plan.h"

namespace warpmat::matmul {

/// A warp's share of a staged tile, multiplied in its registers one slice of k at a time.
class WarpProduct {
 public:
  WarpProduct(const Problem& problem, const Unit& unit, const Schedule& schedule);

  Distribution a, b, sums;  ///< `a` and `b` are one slice

  int depth() const { return a.tile.cols; }
  std::span<const catalog::Form* const> movers() { return plan_.movers(); }
  Fragment multiply_add(Builder& out, const Fragment& left, const Fragment& right,
                        Fragment total) const;

 private:
  void plan_plain(const Problem& problem, int wave);
  void plan_long_runs(int stage_depth);
  Fragment multiply_plainly(Builder& out, const Fragment& left, const Fragment& right,
                            Fragment total) const;

  tile::Plan plan_;
  std::optional<tile::Recipe> recipe_;  ///< for one instruction's depth
};

}  // namespace warpmat::matmul
