// How a warp's lanes part, wait for each other and meet again.
#include <algorithm>

#include "sim/machine/cluster.h"
#include "sim/machine/lanewise.h"
#include "sim/machine/vectors.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

/// A turn ends after this many jumps.
constexpr int jumps_in_turn = 4096;
/// A path that has read a flag this often may be waiting for another.
constexpr int polls_of_a_spin = 64;

}  // namespace

void Warp::divert(Path path) {
  if (path.lanes == 0) return;
  running_.lanes &= ~path.lanes;
  for (Path& other : paths_) {
    if (other.step == path.step && other.depth == path.depth && other.wait == path.wait) {
      other.lanes |= path.lanes;
      return;
    }
  }
  paths_.push_back(path);
}

bool Warp::converge() {
  if (active != alive) {
    const auto waiting = std::ranges::find_if(paths_, [&](const Path& path) {
      return path.step == here() && path.depth == depth() && path.wait == Wait::for_lanes;
    });
    if (waiting == paths_.end() || (waiting->lanes | active) != alive) {
      divert({active, here(), depth(), Wait::for_lanes});
      return false;
    }
    running_.lanes = active = alive;
    paths_.erase(waiting);
  }
  order_lanes();
  return true;
}

bool Warp::converge_all() {
  if (!converge()) return false;
  if (alive != first_lanes(lanes)) {
    fault(-1,
          formatted("all {} lanes of a warp must execute this instruction together, but it is "
                    "reached by only {}",
                    lanes, lanes_in_words(alive)),
          {{.message = "the others have exited, or the block's size leaves them out"}});
  }
  return true;
}

std::span<Warp> Warp::warpgroup() const {
  const size_t first = index / in_group * in_group;
  if (first + in_group > block->warps.size()) {
    fault(-1, formatted("a warpgroup is {} warps, and the block's size leaves this one fewer",
                        in_group));
  }
  return std::span(block->warps).subspan(first, in_group);
}

bool Warp::gather_warpgroup() {
  barrier = in_warpgroup;
  ++cluster->changes;
  bool is_last = true;
  for (const Warp& other : warpgroup()) {
    const bool has_come = other.barrier == in_warpgroup;
    if (other.alive == 0 || (has_come && other.step->site != step->site)) {
      fault(-1, "the warps of a warpgroup must execute this instruction together",
            {program->quote(other.step->site, formatted("warp {} {} at", other.index,
                                                        has_come ? "is" : "has exited"))});
    }
    is_last &= has_come;
  }
  if (!is_last) return false;
  for (Warp& other : warpgroup()) other.barrier = no_barrier;
  return true;
}

void Warp::fail_to_converge() {
  const Path& first = paths_.front();
  step = &program->steps[first.step];
  active = first.lanes;
  std::vector<Note> notes;
  describe_waiting(notes);
  if (paths_.size() > 1) notes.erase(notes.begin());
  fault(
      -1,
      formatted("the lanes of a warp must execute this instruction together, but it is reached by "
                "only {}",
                lanes_in_words(first.lanes)),
      std::move(notes));
}

bool Warp::pick_path() {
  const auto order = [&](const Path& path) {
    return std::tuple(path.wait != Wait::none, path.defers, -path.depth,
                      program->steps[path.step].rank, path.step);
  };
  const auto best =
      paths_.size() == 1 ? paths_.begin() : std::ranges::min_element(paths_, {}, order);
  if (best == paths_.end() || best->wait != Wait::none) return false;
  running_ = *best;
  paths_.erase(best);
  if (running_.defers) {  // all have had their chance
    running_.defers = false;
    for (Path& path : paths_) path.defers = false;
  }
  return true;
}

[[gnu::always_inline]] inline bool Warp::has_earlier_path(uint32_t rank) const {
  return std::ranges::any_of(paths_, [&](const Path& path) {
    return path.depth != running_.depth || program->steps[path.step].rank <= rank;
  });
}

[[gnu::always_inline]] inline void Warp::run_path(Warp& warp) {
  const Step* const steps = warp.program->steps.data();
  const Step* step = steps + warp.running_.step;
  Mask lanes = warp.running_.lanes;
  uint32_t first_site = step->site;
  uint64_t executed = 0;
  const auto leave = [&](Mask which, const Step* next) {
    warp.divert({which, static_cast<uint32_t>(next - steps), warp.running_.depth});
  };

  for (;;) {
    Mask active = lanes;
    if (step->guard != Guard::none) {
      const Mask set = mask_of(warp.row(step->predicate), warp.lanes);
      active &= step->guard == Guard::if_true ? set : ~set;
    }
    if (step->flow <= Flow::control) [[likely]] {
      if (active != 0) {
        warp.active = active;
        warp.step = step;
        step->run(warp, step->state);
      }
      ++step;
      if (step[-1].flow == Flow::plain || warp.running_.lanes == lanes) continue;
      executed += step[-1].site - first_site + 1;
      leave(warp.running_.lanes, step);
      break;
    }
    if (step->flow == Flow::join) {
      ++step;
      if (!warp.has_earlier_path(step[-1].rank)) continue;
      executed += step->site - first_site;
      leave(lanes, step);
      break;
    }
    if (active == 0) {
      ++step;
      continue;
    }
    executed += step->site - first_site + 1;
    const Step* const target = steps + step->target;
    --warp.jumps_left_;
    const bool spins = warp.polls_ >= polls_of_a_spin && target <= step;
    const bool may_go_first = active == lanes || target->rank <= step->rank;
    if (active != lanes) leave(lanes & ~active, step + 1);
    if (!may_go_first || spins || warp.jumps_left_ <= 0) {
      warp.divert({active, step->target, warp.running_.depth, Wait::none, spins});
      if (spins) warp.polls_ = warp.jumps_left_ = 0;
      break;
    }
    lanes = active;
    step = target;
    first_site = step->site;
  }
  warp.cluster->instructions += executed;
}

void Warp::take_turn() {
  for (size_t i = paths_.size(); i-- > 0;) {
    if (paths_[i].wait != Wait::for_warps) continue;
    const Path woken{paths_[i].lanes, paths_[i].step, paths_[i].depth};
    paths_.erase(paths_.begin() + static_cast<ptrdiff_t>(i));
    divert(woken);
  }
  const auto run = compiled_for<run_path, Warp&>(cluster->grid.vectors);
  for (jumps_left_ = jumps_in_turn; jumps_left_ > 0 && barrier == no_barrier && pick_path();
       --jumps_left_)
    run(*this);
  const auto waits_for_lanes = [](const Path& path) { return path.wait == Wait::for_lanes; };
  if (alive != 0 && std::ranges::all_of(paths_, waits_for_lanes)) fail_to_converge();
}

}  // namespace warpmat::sim
