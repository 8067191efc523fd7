#include "matmul/plan/cost.h"

#include <algorithm>
#include <cmath>

#include "matmul/plan/resources.h"

namespace warpmat::matmul {
namespace {

/// What a size that comes at run time is taken to be.
constexpr double usual_size = 4096, usual_batch = 8;

// In cycles.
constexpr double memory_latency = 700, barrier_latency = 60, launch_latency = 4000;
// In bytes for each cycle and processor.
constexpr double l2_bandwidth = 40, shared_bandwidth = 128;

constexpr double plain_products = 64;  // multiply-adds in a cycle, without a matrix unit or in f64

}  // namespace

CostModel::CostModel(const Problem& problem, const Unit& unit, Kind kind)
    : is_asynchronous(kind != Kind::staged || unit.copies_asynchronously(problem)),
      problem_(problem),
      unit_(unit),
      machine_(machine_of(unit.target.chip)),
      slices_held_(unit.widens_factors() ? 6 : 2),
      has_long_epilogue_(problem.epilogue.is_long()) {
  const catalog::Form* form = kind == Kind::staged ? unit.in_registers : unit.from_shared(64);
  promotes = form != nullptr && unit.loses_bits(*form);
  products_per_cycle_ = form == nullptr || one_of(unit.types.a, Elem::f32, Elem::f64)
                            ? plain_products
                            : machine_.half_products * 16.0 / bits(unit.types.a);
  for (const Axis axis : all_axes) {
    const Number& size = problem.size[axis];
    size_[axis] = size.is_known()       ? std::max<double>(1, size.value)
                  : axis == Axis::batch ? usual_batch
                                        : usual_size;
  }
}

int CostModel::sum_registers(const Schedule& schedule) const {
  return schedule.m * schedule.n * bits(problem_.sum) / 32 / threads(unit_, schedule) *
         (promotes ? 2 : 1);
}

int CostModel::registers(const Schedule& schedule) const {
  constexpr int for_the_rest = 24;
  const int wave = unit_.target.wave, all = threads(unit_, schedule);
  const int rows = schedule.m / schedule.warps_m, cols = schedule.n / schedule.warps_n;
  // A lane has 16 bytes of each of its lines, or a share of 32 or 64.
  const int slice = unit_.in_registers == nullptr
                        ? 4 * (rows * 8 / wave + cols / 8)
                        : (rows + cols) * (unit_.is_nvidia() && !unit_.is_opaque() ? 8 : 16) / wave;
  int used = for_the_rest + sum_registers(schedule) + slices_held_ * slice;
  if (has_long_epilogue_) used += problem_.sum == Elem::f64 ? 64 : bits(problem_.sum) / 2;
  for (const View* factor : {&problem_.a, &problem_.b}) {
    const int elements = schedule.side(factor->rows) * schedule.side(factor->cols);
    const int run =
        std::min(problem_.run_length(*factor), unit_.turns(*factor) ? 4 : widest_access);
    const bool keeps_address =
        !factor->stride[factor->outer()].is_known() || run * factor->element_bytes() < 4;
    const int each = (is_asynchronous ? 1 : (run * factor->element_bytes() + 3) / 4) +
                     (keeps_address ? (is_asynchronous ? 2 : 3) : 0);
    used += (elements / run + all - 1) / all * (each + (unit_.turns(*factor) ? 1 : 0));
  }
  return used;
}

int CostModel::resident_blocks(const Schedule& schedule, int shared_bytes) const {
  if (schedule.kind != Kind::staged) return 1;
  const int file = unit_.is_nvidia() ? 65536 : 131072;
  return std::max(1, std::min({most_shared_bytes(unit_.target.chip) / shared_bytes,
                               file / (registers(schedule) * threads(unit_, schedule)), 8}));
}

double CostModel::cycles_per_step(const Schedule& schedule, double blocks_at_once) const {
  const double m = schedule.m, n = schedule.n, depth = schedule.k * problem_.a.element_bytes();
  const bool is_staged = schedule.kind == Kind::staged;
  // Each of a processor's four matrix units serves its own warps.
  const double busy = is_staged ? std::min(1.0, schedule.warps() * blocks_at_once / 4) : 1;
  const double multiplying = m * n * schedule.k / (products_per_cycle_ * busy);

  const double read_lines = is_staged ? m * schedule.warps_n + n * schedule.warps_m
                            : schedule.kind == Kind::wgmma ? m + n * m / 64
                                                           : m + n;
  const double sharing = (read_lines + m + n) * depth / shared_bandwidth;
  // Lines past the edge of a matrix are not fetched.
  const double fetched_lines =
      std::min(m, size_[Axis::m]) + std::min(n, size_[Axis::n]) / schedule.cluster;
  const double fetching = fetched_lines * depth / l2_bandwidth;
  const double waiting = memory_latency / ((schedule.stages - 1) * blocks_at_once);

  // Pipes never overlap perfectly.
  const double all = multiplying + sharing + fetching + waiting;
  return std::max({multiplying, sharing, fetching, waiting}) + all / 10 +
         barrier_latency / blocks_at_once;
}

double CostModel::blocks(const Schedule& schedule) const {
  return size_[Axis::batch] * std::ceil(size_[Axis::m] / (schedule.m * schedule.cluster)) *
         schedule.cluster * std::ceil(size_[Axis::n] / schedule.n);
}

double CostModel::cycles(const Schedule& schedule, int shared_bytes) const {
  using enum Axis;
  const double turns = std::ceil(blocks(schedule) * schedule.splits / schedule.processors);
  const double at_once = std::min<double>(turns, resident_blocks(schedule, shared_bytes));
  const double steps = std::ceil(std::ceil(size_[k] / schedule.k) / schedule.splits);

  const double sum_bytes = bits(problem_.sum) / 8.0;
  const double result_bytes =
      schedule.splits > 1 ? sum_bytes : problem_.epilogue.outputs.front().view.element_bytes();
  const double storing = std::min<double>(schedule.m, size_[m]) *
                         std::min<double>(schedule.n, size_[n]) * result_bytes / l2_bandwidth;
  // A block that stays fetches its next tile while it stores the last.
  const double starts = schedule.kind == Kind::staged ? std::ceil(turns / at_once) : 1;
  const double computing = turns * (steps * cycles_per_step(schedule, at_once) + storing) +
                           (starts + schedule.cluster - 1) * 2 * memory_latency;

  const double results = size_[batch] * size_[m] * size_[n];
  const double streaming = size_[batch] * (size_[m] + size_[n]) * size_[k] *
                           problem_.a.element_bytes() / machine_.memory_bytes;
  const double summing =
      schedule.splits == 1
          ? 0
          : launch_latency + schedule.splits * memory_latency / 8 +
                results * schedule.splits * sum_bytes / (l2_bandwidth * schedule.processors);
  return std::max(computing, streaming) + computing / 10 + summing;
}

}  // namespace warpmat::matmul
