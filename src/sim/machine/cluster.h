#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "sim/machine/grid.h"
#include "sim/machine/warp.h"

namespace warpmat::sim {

/// One of a block's sixteen.
struct Barrier {
  int arrived = 0;   ///< warps
  int expected = 0;  ///< 0: every warp that has not exited
  uint32_t votes = 0, voters = 0;
  Clock known;
};

struct Mbarrier {
  int expected = 0, pending = 0;
  int64_t pending_bytes = 0;
  uint32_t phase = 0;
  Stamp initialised;
  Clock arriving, completed;
  std::optional<Agent> copies;  ///< stands for the bulk copies that complete on it
};

/// Tensor memory: 128 lanes of 512 columns of 32 bits.
struct TensorMemory {
  static constexpr uint32_t lanes = 128, columns = 512;

  std::vector<uint32_t> cells;              ///< column by column; empty until the first allocation
  std::vector<Stamp> writes;                ///< the last to each column by the tensor core
  std::vector<std::array<Stamp, 4>> loads;  ///< the last from each quarter of each column
  uint32_t allocated = 0;                   ///< a bit for every 32 columns
};

struct Block {
  Dim3 position;      ///< in the grid
  uint32_t rank = 0;  ///< in its cluster
  std::vector<std::byte> shared;
  Shadow shadow;
  std::vector<Warp> warps;
  int living_warps = 0;
  std::array<Barrier, 16> barriers;
  Clock exited;                            ///< what the warps that have gone had done
  std::map<uint32_t, Mbarrier> mbarriers;  ///< by offset into `shared`
  TensorMemory tensor_memory;

  /// Lets the waiting warps go on if all that the barrier expects have arrived.
  void settle_barrier(int id);
};

/// Blocks that run together, on one host thread. It is used for one cluster of the grid after
/// another.
class Cluster {
 public:
  Cluster(Grid& whole, int thread);

  /// Becomes the cluster that comes `number`th in the grid.
  void start(uint64_t number);
  /// Says whether it has ended. If not, it spins until another cluster writes to global memory.
  bool run();
  [[noreturn]] void fail_deadlocked(std::vector<Note> notes);

  /// Waits until every earlier cluster has finished. Whatever lets blocks see each other does this
  /// first, so that the result is that of running them in order.
  void wait_for_earlier();

  /// Where to note accesses to an allocation. Null if only one host thread runs.
  Footprint* footprint(size_t allocation, bool writes);

  Time tick();
  /// The cluster's warps are the first agents.
  Agent new_agent(AgentKind kind, const Warp& owner);
  struct AgentInfo {
    AgentKind kind;
    const Warp* owner;
  };
  const AgentInfo& agent(Agent id) const { return agents_[id]; }

  Grid& grid;
  std::vector<Block> blocks;
  Dim3 position;
  Time start_time = 0;
  Clock strong_accesses;  ///< atomics and volatile accesses order whatever came before them
  Clock fenced;           ///< what a fence.proxy.async has followed

  /// barrier.cluster
  struct {
    uint64_t arrived = 0, expected = 0, phase = 0;
    Clock arriving, completed;
  } barrier;
  void settle_barrier();

  /// Counts what another thread could notice. While it stands still, the cluster may be deadlocked.
  uint64_t changes = 0;
  uint64_t instructions = 0;
  std::string printed;
  std::vector<SiteCounts> counts;  ///< by site; empty without statistics

 private:
  /// Gives each warp a turn, and says whether any is left.
  bool take_turns();
  std::string state() const;
  [[noreturn]] void fail_stuck(const std::string& message, std::vector<Note> notes);

  int thread_;
  uint64_t number_ = 0;
  uint64_t global_polls_ = 0;
  bool is_oldest_ = false;
  Time now_ = 0;
  std::vector<AgentInfo> agents_;
};

}  // namespace warpmat::sim
