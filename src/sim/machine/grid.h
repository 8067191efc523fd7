#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "sim/machine/program.h"
#include "sim/machine/speculation.h"
#include "warpmat/run.h"

namespace warpmat::sim {

class Residents;

struct SiteCounts {
  uint64_t executions = 0, bank_conflicts = 0, sectors = 0;
};

/// Thrown out of a cluster whose result no longer matters.
struct Abandoned {};

/// A launch in progress: its memory, and the host threads that take its clusters in order.
class Grid {
 public:
  Grid(Program& decoded, const Launch& request, const SimulatorOptions& settings);

  /// Nothing if clusters on different threads met in global memory, which is then as it was before.
  /// With one thread that cannot happen; 0 is one for each core.
  std::optional<RunReport> run(int most_threads);

  /// Each throws `Abandoned` if an earlier cluster has failed or the run was stopped.
  void check_wanted(uint64_t cluster) const;
  void wait_until_oldest(uint64_t cluster);

  /// Adds to what the user is told about the results, unless it is empty.
  void note(const std::string& message);

  const Program& program;
  const Launch& launch;
  const SimulatorOptions& options;
  const HostVectors vectors;
  const Dim3 clusters;
  std::vector<Buffer> allocations;
  std::vector<std::byte> parameters;
  std::span<std::byte> constant_memory;
  uint32_t dynamic_shared_offset = 0;
  std::optional<Speculation> speculation;

 private:
  void write_parameters();
  void write_parameter(size_t index, size_t offset, const LaunchArgument& argument);
  void work(int thread);
  RunReport report();
  void run_clusters(Residents& residents);
  void record_failure(uint64_t cluster, std::exception_ptr failure);
  void watch(int workers);

  std::deque<std::vector<std::byte>> tensor_maps_;

  std::mutex mutex_;
  std::condition_variable oldest_changed_, worker_done_;
  uint64_t next_ = 0, batch_ = 1;
  std::set<uint64_t> running_;    ///< the first cluster of each batch that is under way
  std::atomic<uint64_t> wanted_;  ///< clusters from this one on are abandoned
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<bool> needs_one_thread_ = false;
  int workers_done_ = 0;
  bool is_stopped_ = false;
  std::exception_ptr failure_;
  uint64_t instructions_ = 0;
  std::map<uint64_t, std::string> printed_;
  std::vector<SiteCounts> counts_;
  std::set<std::string> notes_;
};

}  // namespace warpmat::sim
