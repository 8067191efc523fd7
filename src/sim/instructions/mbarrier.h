#pragma once

#include "sim/machine/memory.h"

namespace warpmat::sim {

/// One lane's use of an mbarrier, which must have been initialised.
class MbarrierUse {
 public:
  MbarrierUse(Warp& warp, int lane, uint64_t address, Space space);

  Mbarrier& state() const { return *barrier_; }
  void arrive(uint64_t count) const;
  void expect_bytes(int64_t bytes) const;
  /// Makes what `memory` writes next complete when the barrier's phase does.
  void track(Memory& memory) const;
  /// The same for what a queue has issued so far.
  void track(AgentKind queue) const;

 private:
  void settle() const;

  Warp& warp_;
  int lane_;
  Mbarrier* barrier_;
};

/// A shared address of any kind as one of .shared::cluster.
uint32_t cluster_address(const Warp& warp, uint64_t address, Space space);
/// The same place in another block of the cluster.
uint32_t in_block(const Warp& warp, int lane, uint32_t address, uint32_t rank);

}  // namespace warpmat::sim
