#include "sim/machine/residents.h"

#include "support/error.h"

namespace warpmat::sim {
namespace {

/// About what the largest chips hold at once: 160 multiprocessors, each with 64 warps and 32
/// blocks.
uint64_t most_resident_blocks(const Grid& grid) {
  const Target& target = grid.program.target;
  const uint64_t warps = (grid.launch.block.count() + target.wave - 1) / target.wave;
  const uint64_t shared = grid.program.static_shared_bytes + grid.launch.shared_bytes;
  return 160 * std::min({uint64_t{32}, 64 / warps,
                         most_shared_bytes(target.chip) / std::max<uint64_t>(shared, 1)});
}

}  // namespace

void Residents::run(uint64_t number) {
  while (!waiting_.empty() &&
         waiting_.size() * grid_.launch.cluster.count() >= most_resident_blocks(grid_)) {
    resume_waiting();
  }
  if (idle_.empty()) idle_.emplace_back(grid_, thread_);
  idle_.front().start(number);
  if (advance(idle_.front())) return;
  if (grid_.speculation) throw NeedsOneThread();
  waiting_.splice(waiting_.end(), idle_, idle_.begin());
}

void Residents::finish() {
  while (!waiting_.empty()) resume_waiting();
}

void Residents::resume_waiting() {
  bool any_changed = false;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto cluster = next++;
    const uint64_t before = cluster->changes;
    if (advance(*cluster)) idle_.splice(idle_.end(), waiting_, cluster);
    any_changed |= cluster->changes != before;
  }
  if (any_changed) return;
  const uint64_t blocks = waiting_.size() * grid_.launch.cluster.count();
  std::vector<Note> notes;
  if (blocks >= most_resident_blocks(grid_))
    notes.push_back({.message = formatted("{} blocks wait, and no GPU holds more", blocks)});
  waiting_.front().fail_deadlocked(std::move(notes));
}

bool Residents::advance(Cluster& cluster) {
  if (!cluster.run()) return false;
  instructions += cluster.instructions;
  printed += cluster.printed;
  return true;
}

void Residents::add_counts(std::span<SiteCounts> totals) const {
  for (const Cluster& cluster : idle_) {
    for (size_t site = 0; site < totals.size(); ++site) {
      totals[site].executions += cluster.counts[site].executions;
      totals[site].bank_conflicts += cluster.counts[site].bank_conflicts;
      totals[site].sectors += cluster.counts[site].sectors;
    }
  }
}

}  // namespace warpmat::sim
