#include "matmul/plan/resources.h"

#include <algorithm>

#include "target/launch.h"

namespace warpmat::matmul {

int result_warps(const Schedule& schedule) {
  return schedule.kind == Kind::wgmma ? schedule.m / 16 : 4;
}

int threads(const Unit& unit, const Schedule& schedule) {
  const int wave = unit.target.wave;
  if (schedule.kind == Kind::staged) return schedule.warps() * wave;
  if (schedule.kind == Kind::tcgen05) return (result_warps(schedule) + 2) * wave;
  // Only a whole warpgroup can hand its registers over, which one consumer does not need.
  return (result_warps(schedule) + (result_warps(schedule) > 4 ? 4 : 1)) * wave;
}

Lines lines_of(const Unit& unit, const Schedule& schedule, const View& factor) {
  const bool is_staged = schedule.kind == Kind::staged;
  Axis inner = factor.inner(), outer = factor.outer();
  if (is_staged && unit.turns(factor)) std::swap(inner, outer);
  return {schedule.side(outer),
          schedule.side(inner) * factor.element_bytes() + (is_staged ? unit.padding(factor) : 0)};
}

int stage_bytes(const Problem& problem, const Unit& unit, const Schedule& schedule) {
  return lines_of(unit, schedule, problem.a).bytes() + lines_of(unit, schedule, problem.b).bytes();
}

int outgoing_bytes(const Problem& problem, const Schedule& schedule) {
  if (schedule.kind != Kind::staged) {
    return stores_by_tma(problem, schedule) ? 2 * result_rows(schedule) * tma_line : 0;
  }
  const int elements = std::min(slab_elements, schedule.m * schedule.n / schedule.warps());
  return elements * bits(problem.sum) / 8 + most_slab_rows * slab_padding;
}

int shared_bytes(const Problem& problem, const Unit& unit, const Schedule& schedule) {
  const int ring = schedule.stages * stage_bytes(problem, unit, schedule);
  const int outgoing = outgoing_bytes(problem, schedule);
  if (schedule.kind == Kind::staged) return std::max(ring, schedule.warps() * outgoing);
  const int needed = ring + result_warps(schedule) * outgoing + barrier_bytes;
  // Two clusters that shared their processors could each hold the tensor memory that the other
  // waits for. More than half of the shared memory keeps a block alone.
  const int more_than_half = most_shared_bytes(unit.target.chip) / 2 + 1024;
  return schedule.kind == Kind::tcgen05 ? std::max(needed, more_than_half) : needed;
}

}  // namespace warpmat::matmul
