#pragma once

#include <list>
#include <string>

#include "sim/machine/cluster.h"

namespace warpmat::sim {

/// Thrown when a cluster waits for a later one while several host threads run.
struct NeedsOneThread {};

/// The clusters that one host thread has under way. That is one, unless it spins on global memory,
/// as at a barrier of the whole grid: then it is set aside, and later ones start.
class Residents {
 public:
  Residents(Grid& grid, int thread) : grid_(grid), thread_(thread) {}

  /// Runs the cluster that comes `number`th in the grid as far as it can go.
  void run(uint64_t number);
  /// Runs those that were set aside to their ends.
  void finish();
  void add_counts(std::span<SiteCounts> totals) const;

  // Of the clusters that have ended, until the caller takes them.
  uint64_t instructions = 0;
  std::string printed;

 private:
  /// Says whether the cluster has ended.
  bool advance(Cluster& cluster);
  void resume_waiting();

  Grid& grid_;
  int thread_;
  std::list<Cluster> waiting_, idle_;
};

}  // namespace warpmat::sim
