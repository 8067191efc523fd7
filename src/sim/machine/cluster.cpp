#include "sim/machine/cluster.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace warpmat::sim {
namespace {

/// What shared memory holds at first: a NaN in every format, so that reading it shows.
constexpr std::byte unwritten{0xff};

/// After this many rounds without a change, and again at each doubling, the state is compared with
/// that of the next few rounds.
constexpr uint64_t first_suspicion = 256, rounds_compared = 16;

}  // namespace

void Block::settle_barrier(int id) {
  Barrier& barrier = barriers[id];
  if (barrier.arrived == 0) return;
  if (barrier.arrived < (barrier.expected > 0 ? barrier.expected : living_warps)) return;
  int released = 0;
  for (Warp& warp : warps) {
    if (warp.barrier != id) continue;
    ++released;
    warp.barrier = Warp::no_barrier;
    warp.barrier_votes = barrier.votes;
    warp.barrier_voters = barrier.voters;
    warp.acquire(barrier.known);
    if (barrier.expected == 0) warp.acquire(exited);
  }
  const bool is_alone = warps.front().cluster->blocks.size() == 1;
  if (is_alone && released == living_warps) shadow.synchronise(barrier.known);
  barrier.arrived = 0;
  barrier.votes = barrier.voters = 0;
  barrier.known.clear();
}

Cluster::Cluster(Grid& whole, int thread)
    : grid(whole),
      blocks(grid.launch.cluster.count()),
      counts(grid.options.stats ? grid.program.sites.size() : 0),
      thread_(thread) {
  const int lanes = grid.program.target.wave;
  for (Block& block : blocks) {
    block.rank = &block - blocks.data();
    block.shared.resize(grid.launch.shared_bytes > 0
                            ? grid.dynamic_shared_offset + grid.launch.shared_bytes
                            : grid.program.static_shared_bytes);
    if (grid.options.check_races) block.shadow.resize(block.shared.size());
    block.warps.resize((grid.launch.block.count() + lanes - 1) / lanes);
    for (Warp& warp : block.warps) {
      warp.lanes = lanes;
      warp.program = &grid.program;
      warp.cluster = this;
      warp.block = &block;
      warp.index = static_cast<int>(&warp - block.warps.data());
    }
  }
}

void Cluster::start(uint64_t number) {
  number_ = number;
  const Dim3 size = grid.launch.cluster;
  position = grid.clusters.position(number_);
  is_oldest_ = false;
  instructions = 0;
  printed.clear();
  start_time = now_;
  agents_.clear();
  strong_accesses.clear();
  fenced.clear();
  barrier = {};
  barrier.expected = size.count() * grid.launch.block.count();
  for (Block& block : blocks) {
    const Dim3 within = size.position(block.rank);
    block.position = {position.x * size.x + within.x, position.y * size.y + within.y,
                      position.z * size.z + within.z};
    std::ranges::fill(block.shared, unwritten);
    block.shadow.restart();
    block.living_warps = static_cast<int>(block.warps.size());
    for (Barrier& named : block.barriers) {
      if (named.arrived > 0) named = {};
    }
    block.exited.clear();
    block.mbarriers.clear();
    block.tensor_memory.allocated = 0;
    for (Warp& warp : block.warps) warp.start();
  }
}

bool Cluster::run() {
  constexpr uint64_t rounds_of_a_long_wait = 1 << 14;
  uint64_t rounds = 0, quiet_rounds = 0, changes_seen = changes, polls_at_snapshot = 0;
  uint64_t polls_of_late = global_polls_;
  // Another cluster can end a wait only through an ordered access to global memory.
  const auto has_polled = [&](uint64_t since, uint64_t times) {
    return global_polls_ - since >= times && grid.clusters.count() > 1;
  };
  std::string suspect;
  while (take_turns()) {
    grid.check_wanted(number_);
    if (grid.options.max_steps > 0 && instructions > grid.options.max_steps * blocks.size()) {
      fail_stuck(formatted("the block has not finished after the {} instructions that "
                           "--max-steps allows",
                           grid.options.max_steps),
                 {});
    }
    // A wait that counts its tries, or has a barrier in it, never repeats itself.
    if (++rounds % rounds_of_a_long_wait == 0 &&
        has_polled(std::exchange(polls_of_late, global_polls_), rounds_of_a_long_wait / 16)) {
      ++changes;
      return false;
    }
    quiet_rounds = std::exchange(changes_seen, changes) == changes ? quiet_rounds + 1 : 0;
    if (quiet_rounds < first_suspicion) continue;
    const uint64_t since_snapshot = quiet_rounds - std::bit_floor(quiet_rounds);
    if (since_snapshot == 0) {
      suspect = state();
      polls_at_snapshot = global_polls_;
    } else if (since_snapshot <= rounds_compared && state() == suspect) {
      if (has_polled(polls_at_snapshot, 1)) return false;
      fail_deadlocked({});
    }
  }
  return true;
}

void Cluster::fail_deadlocked(std::vector<Note> notes) {
  fail_stuck("deadlock: every thread waits or repeats itself, and nothing changes",
             std::move(notes));
}

bool Cluster::take_turns() {
  bool any_left = false;
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) {
      if (warp.alive != 0 && warp.barrier == Warp::no_barrier) warp.take_turn();
      any_left |= warp.alive != 0;
    }
  }
  return any_left;
}

std::string Cluster::state() const {
  std::string all;
  for (const Block& block : blocks) {
    for (const Warp& warp : block.warps) all += warp.state();
  }
  return all;
}

void Cluster::fail_stuck(const std::string& message, std::vector<Note> notes) {
  constexpr size_t most_notes = 16;
  std::vector<Note> places;
  Warp* first = nullptr;
  for (Block& block : blocks) {
    for (Warp& warp : block.warps) {
      if (warp.alive == 0) continue;
      if (first == nullptr) first = &warp;
      if (places.size() < most_notes) warp.describe_waiting(places);
    }
  }
  notes.insert(notes.begin(), places.begin(), places.end());
  first->step = &grid.program.steps[first->first_path().step];
  first->fault(std::countr_zero(first->first_path().lanes), message, std::move(notes));
}

void Cluster::wait_for_earlier() {
  ++global_polls_;
  if (!std::exchange(is_oldest_, true)) grid.wait_until_oldest(number_);
}

Footprint* Cluster::footprint(size_t allocation, bool writes) {
  if (!grid.speculation) return nullptr;
  return &grid.speculation->footprint(allocation, {thread_, writes, is_oldest_});
}

void Cluster::settle_barrier() {
  if (barrier.arrived == 0 || barrier.arrived < barrier.expected) return;
  barrier.arrived = 0;
  ++barrier.phase;
  barrier.completed = barrier.arriving;
}

Time Cluster::tick() {
  if (now_ == UINT32_MAX) {  // forgetting the past can only hide a race
    now_ = start_time = 0;
    for (Block& block : blocks) block.shadow.resize(block.shared.size());
  }
  return ++now_;
}

Agent Cluster::new_agent(AgentKind kind, const Warp& owner) {
  // Agents beyond the limit share a clock, which again can only hide a race.
  if (agents_.size() < Stamp::most_agents) agents_.push_back({kind, &owner});
  return agents_.size() - 1;
}

}  // namespace warpmat::sim
