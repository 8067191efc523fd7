#include "sim/machine/warp.h"

#include <algorithm>
#include <cstring>

#include "sim/machine/address_map.h"
#include "sim/machine/cluster.h"
#include "support/error.h"

namespace warpmat::sim {

std::string lanes_in_words(Mask lanes) {
  std::vector<std::string> runs;
  for (Mask rest = lanes; rest != 0;) {
    const int first = std::countr_zero(rest), count = std::countr_one(rest >> first);
    runs.push_back(count == 1 ? formatted("{}", first)
                              : formatted("{}-{}", first, first + count - 1));
    rest &= ~first_lanes(first + count);
  }
  return formatted("lane{} {}", std::has_single_bit(lanes) ? "" : "s", fmt::join(runs, ", "));
}

std::string Warp::name() const { return formatted("block {}, warp {}", block->position, index); }

void Warp::fault(int lane, const std::string& message, std::vector<Note> notes) const {
  const std::string who = formatted("in {}, lane {}, at", name(), lane < 0 ? first_active() : lane);
  notes.insert(notes.begin(), program->quote(step->site, who));
  std::string_view printed = cluster->printed;
  if (printed.ends_with('\n')) printed.remove_suffix(1);
  if (!printed.empty())
    notes.push_back({.message = formatted("the block had printed:\n{}", printed)});
  throw Error({program->locate(step->site), message, std::move(notes)});
}

uint64_t Warp::uniform(Slot slot, std::string_view what) const {
  const uint64_t value = get(slot, first_active());
  // Where every lane has the same, the row equals itself moved along by one.
  const size_t each = slot.is_wide ? 8 : 4;
  const std::byte* const bytes = row<std::byte>(slot);
  if (slot.is_constant || std::memcmp(bytes, bytes + each, (lanes - 1) * each) == 0) return value;
  for (const int lane : LanesOf{active}) {
    if (get(slot, lane) == value) continue;
    fault(lane,
          formatted("the {} must be the same in every lane, but is {:#x} in lane {} and {:#x} "
                    "in lane {}",
                    what, value, first_active(), get(slot, lane), lane));
  }
  return value;
}

void Warp::set_presets() {
  size_t kept = 0;
  for (const Preset& preset : program->presets) {
    if (preset.varies_by_lane) {
      for (int lane = 0; lane_presets_.size() < kept + lanes; ++lane) {
        lane_presets_.push_back(preset.value(*this, lane));
      }
      std::copy_n(&lane_presets_[kept], lanes, row(preset.slot));
      kept += lanes;
    } else if (preset.slot.is_wide) {
      std::fill_n(row<uint64_t>(preset.slot), lanes, preset.value(*this, 0));
    } else {
      std::fill_n(row(preset.slot), lanes, preset.value(*this, 0));
    }
  }
}

void Warp::start() {
  const Routine& kernel = program->routines.front();
  alive = first_lanes(
      std::min(lanes, static_cast<int>(cluster->grid.launch.block.count()) - index * lanes));
  paths_.assign(1, {.lanes = alive});
  polls_ = 0;
  barrier = no_barrier;
  cluster_phase = 0;

  registers_.assign_zeros(program->register_bytes);
  files_[0] = registers_.data();
  files_[1] = const_cast<std::byte*>(program->constants.data());
  set_presets();
  if (threads.empty() || kernel.frame_bytes > 0 || program->routines.size() > 1 ||
      program->grows_stack) {
    threads.resize(lanes);
    for (Thread& thread : threads) {
      thread.stack.assign(kernel.frame_bytes, {});
      thread.frames.clear();
    }
  }

  agent = cluster->new_agent(AgentKind::warp, *this);
  known.clear();
  order_lanes();
  for (AsyncQueue& each : queues_) each.open = 0;
}

void Warp::exit(Mask leaving) {
  running_.lanes &= ~leaving;
  alive &= ~leaving;
  ++cluster->changes;
  // Those that wait for these lanes need no longer.
  for (Path& path : paths_) {
    if (path.wait == Wait::for_lanes) path = {path.lanes, path.step, path.depth};
  }
  const bool has_arrived = cluster_phase > cluster->barrier.phase;
  cluster->barrier.expected -= std::popcount(leaving);
  if (has_arrived) cluster->barrier.arrived -= std::popcount(leaving);
  cluster->settle_barrier();
  if (alive != 0) return;
  // A barrier of the whole block does not wait for a warp that has gone, but comes after it.
  if (--block->living_warps == 0 && block->tensor_memory.allocated != 0) {
    fault(-1, "the block exits with tensor memory that tcgen05.dealloc has not freed");
  }
  release(block->exited);
  for (size_t id = 0; id < block->barriers.size(); ++id) {
    if (block->barriers[id].arrived > 0) block->settle_barrier(static_cast<int>(id));
  }
}

std::string Warp::state() const {
  std::string all(reinterpret_cast<const char*>(registers_.data()), registers_.size());
  for (const Path& path : paths_) all += formatted("{} {} {};", path.lanes, path.step, path.depth);
  return all;
}

void Warp::describe_waiting(std::vector<Note>& notes) const {
  for (const Path& path : paths_) {
    notes.push_back(program->quote(program->steps[path.step].site,
                                   formatted("{}, {}:", name(), lanes_in_words(path.lanes))));
  }
}

void Warp::order_lanes() { time = cluster->tick(); }

void Warp::release(Clock& into) {
  into.join(known);
  into.advance(agent, time);
  order_lanes();
}

AsyncQueue& Warp::queue(AgentKind kind) {
  AsyncQueue& found = queues_[static_cast<size_t>(kind)];
  if (found.open == 0) {
    found.agent = cluster->new_agent(kind, *this);
    found.open = cluster->tick();
    found.groups.clear();
  }
  return found;
}

void Warp::commit(AgentKind kind) {
  constexpr size_t most_groups = 4096;
  AsyncQueue& work = queue(kind);
  if (work.groups.size() == most_groups) {
    work.groups.erase(work.groups.begin(), work.groups.begin() + most_groups / 2);
  }
  work.groups.push_back({work.open, active});
  work.open = cluster->tick();
}

void Warp::wait_for_groups(AgentKind kind, size_t pending) {
  AsyncQueue& work = queue(kind);
  // Each lane has groups of its own. The warp learns of the newest that any lane has waited for.
  std::array<size_t, most_lanes> newer{};
  for (auto group = work.groups.rbegin(); group != work.groups.rend(); ++group) {
    for (const int lane : LanesOf{group->lanes & active}) {
      if (newer[lane]++ == pending) return known.advance(work.agent, group->time);
    }
  }
}

}  // namespace warpmat::sim
