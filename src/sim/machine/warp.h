#pragma once

#include <bit>
#include <string>
#include <vector>

#include "sim/machine/program.h"
#include "sim/machine/races.h"

namespace warpmat::sim {

struct Block;
class Cluster;
struct Exchange;

/// "lanes 0-3, 8"
std::string lanes_in_words(Mask lanes);

enum class Wait : uint8_t {
  none,
  for_lanes,  ///< at a collective, until the rest of the warp comes
  for_warps,  ///< until the other warps have had a turn
};

/// Lanes that are at the same step.
struct Path {
  Mask lanes = 0;
  uint32_t step = 0;
  int depth = 0;  ///< of calls
  Wait wait = Wait::none;
  bool defers = false;  ///< it seems to spin, so the warp's other paths go first
  const Exchange* exchange = nullptr;

  bool operator==(const Path&) const = default;
};

struct Call;

/// What a lane keeps for a call that is under way.
struct Frame {
  const Routine* routine = nullptr;
  const Call* call = nullptr;
  uint32_t return_step = 0;
  uint32_t caller_top = 0, base = 0;  ///< offsets into the stack
  std::vector<uint64_t> saved_registers;
};

struct Thread {
  std::vector<std::byte> stack;
  std::vector<Frame> frames;
};

/// Asynchronous work that a warp commits in groups and waits for.
struct AsyncQueue {
  struct Group {
    Time time;
    Mask lanes;
  };

  Agent agent = 0;
  Time open = 0;  ///< the time of what has been issued since the last commit; 0 before any use
  std::vector<Group> groups;
};

class Warp {
 public:
  static constexpr int in_group = 4;  ///< warps in a warpgroup

  // What a step works with.
  Mask active = 0;  ///< the lanes that execute it
  Mask alive = 0;   ///< those that have not exited
  int lanes = 32;
  const Step* step = nullptr;
  const Program* program = nullptr;
  Cluster* cluster = nullptr;
  Block* block = nullptr;
  int index = 0;  ///< in its block

  template <class T = uint32_t>
  T* row(Slot slot) const {
    return reinterpret_cast<T*>(files_[slot.is_constant] + slot.offset);
  }
  uint64_t get(Slot slot, int lane) const {
    return slot.is_wide ? row<uint64_t>(slot)[lane] : row(slot)[lane];
  }
  void set(Slot slot, int lane, uint64_t value) const {
    if (slot.is_wide) {
      row<uint64_t>(slot)[lane] = value;
    } else {
      row(slot)[lane] = value;
    }
  }
  int first_active() const { return std::countr_zero(active); }
  /// The value of an operand on which the active lanes must agree.
  uint64_t uniform(Slot slot, std::string_view what) const;

  /// Reports a fault at the current step. A negative lane blames the whole warp.
  [[noreturn]] void fault(int lane, const std::string& message, std::vector<Note> notes = {}) const;
  /// "block 0,0,0, warp 1"
  std::string name() const;

  // What a control step may do with the lanes that are running.
  uint32_t here() const { return step - program->steps.data(); }
  int depth() const { return running_.depth; }
  void divert(Path path);
  void exit(Mask leaving);
  /// Makes the active lanes try the step again after the other warps' turn.
  void stall() { divert({active, here(), depth(), Wait::for_warps}); }
  /// Whether all living lanes have come to this step, and so are active. If not, these wait.
  bool converge();
  /// The same for an instruction that no lane may have exited before.
  bool converge_all();
  /// Whether this is the last warp of its warpgroup to come to this step, and acts for all four.
  /// The others are held at the next step until then.
  bool gather_warpgroup();
  std::span<Warp> warpgroup() const;
  /// Stalls while the warp is held at a barrier.
  void hold() {
    if (barrier != no_barrier) stall();
  }
  /// Notes a read of memory that another thread may be about to change.
  void poll() { ++polls_; }
  std::vector<Path>& other_paths() { return paths_; }

  // What the scheduler does.
  void start();
  /// Runs until every path waits or the turn is used up.
  void take_turn();
  /// All that decides what the warp does next, besides memory.
  std::string state() const;
  void describe_waiting(std::vector<Note>& notes) const;
  const Path& first_path() const { return paths_.front(); }

  // Ordering, for the race check.
  Agent agent = 0;
  Time time = 0;
  Clock known;
  /// Orders the lanes' earlier accesses before their later ones.
  void order_lanes();
  void release(Clock& into);
  /// Of an access that the warp makes now, as a whole.
  Stamp stamp() const { return {time, agent, Stamp::whole_warp, step->site}; }
  bool comes_after(Stamp earlier) const {
    return earlier.agent == agent || earlier.time <= known.of(earlier.agent);
  }
  void acquire(const Clock& from) { known.join(from); }

  AsyncQueue& queue(AgentKind kind);
  void commit(AgentKind kind);
  /// Waits for all but the newest `pending` groups.
  void wait_for_groups(AgentKind kind, size_t pending);

  std::vector<Thread> threads;

  /// The barrier at which the warp waits, and what it has yet to learn from it.
  static constexpr int no_barrier = -1, in_warpgroup = 16;
  int barrier = no_barrier;
  uint32_t barrier_votes = 0, barrier_voters = 0;
  uint64_t cluster_phase = 0;

 private:
  static void run_path(Warp& warp);
  bool pick_path();
  /// Whether another path should run before one that is at `rank`, or may join it there.
  bool has_earlier_path(uint32_t rank) const;
  void set_presets();
  [[noreturn]] void fail_to_converge();

  std::byte* files_[2] = {};
  Path running_;
  std::vector<Path> paths_;
  int jumps_left_ = 0, polls_ = 0;
  Rows registers_;
  std::vector<uint32_t> lane_presets_;  ///< the same in every block, so computed once
  std::array<AsyncQueue, 5> queues_;
};

}  // namespace warpmat::sim
