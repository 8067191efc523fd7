#include "matmul/plan/choose.h"

#include <algorithm>
#include <bit>

#include "matmul/plan/cost.h"
#include "matmul/plan/resources.h"
#include "support/error.h"

namespace warpmat::matmul {
namespace {

using enum Axis;

constexpr long most_workspace_bytes = 1L << 30;

/// Why the chip's best kind of schedule cannot take this product, if it cannot.
std::optional<std::string> why_staged(const Problem& problem, const Unit& unit, Kind best) {
  if (!unit.family.empty()) return formatted("the family {} is asked for", unit.family);
  if (unit.from_shared(64) == nullptr) {
    if (unit.types.a == Elem::f32) return formatted("{} has no f32, and --tf32 is not given", best);
    return formatted("{} has no product of {} and {}", best, unit.types.a, unit.types.b);
  }
  if (std::ranges::any_of(problem.size, [](const Number& size) { return size.is(0); })) {
    return "a matrix is empty";
  }
  for (const auto& [factor, name] : {std::pair{&problem.a, "A"}, {&problem.b, "B"}}) {
    if (std::optional why = why_no_tensor_map(problem, *factor, name)) return why;
    const int width = bits(factor->element);
    if (factor->inner() != k && width != 16 && (best == Kind::wgmma || width != 8)) {
      return formatted("{} takes {} only along k, so {} would have to be transposed", best,
                       unit.types.a, name);
    }
  }
  return std::nullopt;
}

/// wgmma or tcgen05, if the chip has one for any type.
std::optional<Kind> best_kind(const Target& target) {
  for (const Kind kind : {Kind::wgmma, Kind::tcgen05}) {
    if (!catalog::select({.target = target, .family = name_of(kind)}).empty()) return kind;
  }
  return std::nullopt;
}

/// Tries schedules, and keeps the cheapest, or else the last rule that any of them reached.
class Search {
 public:
  Search(const Problem& problem, const Unit& unit, const Schedule& wanted, size_t count)
      : problem_(problem),
        unit_(unit),
        wanted_(wanted),
        count_(count),
        bytes_(problem.a.element_bytes()),
        is_staged_(wanted.kind == Kind::staged),
        model_(problem, unit, *wanted.kind) {}

  std::vector<Schedule> run() && {
    Schedule tried = wanted_;
    each(tried.m, {16, 32, 64, 128, 256}, [&] {
      each(tried.n, {16, 32, 64, 128, 256},
           [&] { each(tried.k, {64 / bytes_, 128 / bytes_}, [&] { try_tile(tried); }); });
    });
    if (best_.empty()) refuse("no such schedule fits this product: {}", broken_rule_);
    std::vector<Schedule> schedules;
    schedules.reserve(best_.size());
    for (const auto& [cycles, schedule] : best_) schedules.push_back(schedule);
    return schedules;
  }

 private:
  /// Gives a setting each of these values, unless the user has set it.
  static void each(int& setting, std::initializer_list<int> values, const auto& go_on) {
    if (setting != 0) return go_on();
    for (const int value : values) {
      setting = value;
      go_on();
    }
    setting = 0;
  }

  /// Rules are tested in the order of their `depth`, so a deeper one says more of what is wrong.
  bool holds(bool is_kept, int depth, const char* rule) {
    if (!is_kept && depth > broken_depth_) {
      broken_depth_ = depth;
      broken_rule_ = rule;
    }
    return is_kept;
  }

  static bool is_power_of_two(int value, int least, int most) {
    return value >= least && value <= most && std::has_single_bit(static_cast<unsigned>(value));
  }

  void try_tile(Schedule& tried) {
    if (!holds(is_power_of_two(tried.m, 16, 256) && is_power_of_two(tried.n, 16, 256), 1,
               "the sides of a tile are powers of two from 16 to 256")) {
      return;
    }
    if (!is_staged_) {
      if (!fits_tensor_copies(tried)) return;
      return each(tried.cluster, {1, 2}, [&] { try_stages(tried, {2, 3, 4, 5, 6, 8}); });
    }
    if (!holds(is_power_of_two(tried.k * bytes_, bytes_ == 8 ? 128 : 64, 256), 2,
               "a tile is 64, 128 or 256 bytes deep, and at least 16 elements")) {
      return;
    }
    each(tried.warps_m, {1, 2, 4}, [&] {
      each(tried.warps_n, {1, 2, 4}, [&] {
        if (!fits_registers(tried)) return;
        each(tried.cluster, {1}, [&] { try_stages(tried, {2, 3, 4, 5}); });
      });
    });
  }

  bool fits_tensor_copies(const Schedule& tried) {
    const auto has_whole_lines = [&](const View& factor) {
      return tried.side(factor.inner()) * bytes_ >= tma_line;
    };
    const bool is_wgmma = tried.kind == Kind::wgmma;
    return holds(tried.warps_m == 0, 2, "warps= is for the staged schedule") &&
           holds(tried.k * bytes_ == tma_line, 3, "a tile that TMA copies is 128 bytes deep") &&
           holds(tried.m == 128 || (is_wgmma && tried.m == 64), 4,
                 "a tile has 128 rows, or 64 for wgmma") &&
           holds(has_whole_lines(problem_.a) && has_whole_lines(problem_.b), 5,
                 "where B's rows are contiguous, a tile is at least 128 bytes wide") &&
           holds(!model_.promotes || tried.n <= 128, 6,
                 "a tile of 8-bit floats is at most 128 wide, since its sums are held twice");
  }

  bool fits_registers(const Schedule& tried) {
    const int wave = unit_.target.wave;
    const int rows = tried.m / tried.warps_m, cols = tried.n / tried.warps_n;
    const bool is_plain = unit_.in_registers == nullptr;
    const int run = widest_access / bytes_;
    const int most_sums = unit_.is_nvidia() && !is_plain && !unit_.is_opaque() ? 128 : 64;
    return holds(is_power_of_two(tried.warps(), 1, 8), 3, "a block has 1, 2, 4 or 8 warps") &&
           holds(rows >= (is_plain ? std::max(16, wave / 8 * run) : 16) &&
                     cols >= (is_plain ? 8 * run : 16),
                 4, "a warp's share of the tile is smaller than one instruction's") &&
           holds(model_.sum_registers(tried) <= most_sums && std::max(rows, cols) <= 64, 5,
                 "a warp's share of the tile is too large for its registers") &&
           holds(model_.registers(tried) <= (unit_.is_nvidia() ? 248 : 200), 6,
                 "the block has too few threads to copy the tile without running out of registers");
  }

  void try_stages(Schedule& tried, std::initializer_list<int> stages) {
    if (!holds(tried.cluster == 1 || (!is_staged_ && tried.cluster == 2), 7,
               "a cluster has 1 block, or 2 for wgmma and tcgen05")) {
      return;
    }
    each(tried.stages, stages, [&] {
      if (holds(tried.stages >= 2 && tried.stages <= most_stages, 8, "there are 2 to 12 stages") &&
          holds(!is_staged_ || model_.is_asynchronous || tried.stages == 2, 9,
                "there are 2 stages where the factors pass through registers")) {
        if (model_.blocks(tried) >= tried.processors)
          return each(tried.splits, {1}, [&] { try_splits(tried); });
        each(tried.splits, {1, 2, 3, 4, 6, 8, 12, 16, 32, 64}, [&] { try_splits(tried); });
      }
    });
  }

  void try_splits(const Schedule& tried) {
    if (tried.splits > 1) {
      const ByAxis<Number>& size = problem_.size;
      const double workspace = static_cast<double>(size[batch].value) * size[m].value *
                               size[n].value * tried.splits * bits(problem_.sum) / 8;
      if (!holds(std::ranges::all_of(size, &Number::is_known), 10,
                 "k is split only where every size is known") ||
          !holds((tried.splits - 1L) * tried.k < size[k].value, 11,
                 "each part of k is at least one tile deep") ||
          !holds(workspace <= most_workspace_bytes, 12, "the partial sums take at most 1 GiB")) {
        return;
      }
    }
    const int shared = shared_bytes(problem_, unit_, tried);
    if (!holds(shared <= most_shared_bytes(unit_.target.chip), 13,
               "the stages need more shared memory than a block can have")) {
      return;
    }
    keep(model_.cycles(tried, shared), tried);
  }

  /// Of those that differ only in their stages and warps, the best stands for all.
  void keep(double cycles, const Schedule& tried) {
    if (best_.size() == count_ && cycles >= best_.back().first) return;
    const auto alike = std::ranges::find_if(best_, [&](const auto& kept) {
      const Schedule& other = kept.second;
      return other.m == tried.m && other.n == tried.n && other.k == tried.k &&
             other.splits == tried.splits && other.cluster == tried.cluster;
    });
    if (alike != best_.end() && alike->first <= cycles) return;
    if (alike != best_.end()) best_.erase(alike);
    best_.emplace(std::ranges::upper_bound(best_, cycles, {}, &std::pair<double, Schedule>::first),
                  cycles, tried);
    if (best_.size() > count_) best_.pop_back();
  }

  const Problem& problem_;
  const Unit& unit_;
  Schedule wanted_;
  size_t count_;
  int bytes_;
  bool is_staged_;
  CostModel model_;
  std::vector<std::pair<double, Schedule>> best_;
  int broken_depth_ = 0;
  const char* broken_rule_ = "";
};

}  // namespace

Choice choose(const Problem& problem, const Unit& unit, const Schedule& wanted, size_t count) {
  Choice choice;
  Schedule fixed = wanted;
  const Chip chip = unit.target.chip;
  if (fixed.processors == 0) fixed.processors = machine_of(chip).processors;
  if (!fixed.kind && fixed.warps_m > 0) fixed.kind = Kind::staged;

  const std::optional<Kind> best = best_kind(unit.target);
  if (fixed.kind != Kind::staged) {
    if (fixed.kind && fixed.kind != best) refuse("{} has no {}", chip, *fixed.kind);
    const std::optional<std::string> why = best ? why_staged(problem, unit, *best) : std::nullopt;
    if (why && fixed.kind) refuse("{} cannot take this product: {}", *best, *why);
    fixed.kind = best && !why ? *best : Kind::staged;
    choice.reason = why.value_or("");
    const std::optional<Chip> specific = find_chip(formatted("{}a", chip));
    if (const std::optional better = specific ? best_kind({*specific}) : std::nullopt) {
      const Unit there(problem, {*specific}, unit.family, unit.types.a == Elem::tf32);
      choice.reason = why_staged(problem, there, *better)
                          .value_or(formatted("{} needs the target {}", *better, *specific));
    }
  }
  choice.schedules = Search(problem, unit, fixed, count).run();
  return choice;
}

}  // namespace warpmat::matmul
