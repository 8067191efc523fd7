#include "sim/machine/grid.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include <sched.h>

#include "sim/machine/address_map.h"
#include "sim/machine/residents.h"
#include "sim/machine/tensor_map.h"
#include "sim/machine/vectors.h"
#include "support/error.h"

namespace warpmat::sim {
namespace {

int usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

Grid::Grid(Program& decoded, const Launch& request, const SimulatorOptions& settings)
    : program(decoded),
      launch(request),
      options(settings),
      vectors(host_vectors(settings.vectors)),
      clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
               launch.grid.z / launch.cluster.z},
      allocations(launch.buffers),
      constant_memory(decoded.constant_memory),
      wanted_(clusters.count()),
      counts_(options.stats ? program.sites.size() : 0),
      notes_(program.notes) {
  for (GlobalVariable& variable : decoded.globals) {
    allocations.push_back({variable.name, {variable.bytes.data(), variable.size}});
  }
  write_parameters();
  const uint32_t end = address_map::shared_start + program.static_shared_bytes;
  dynamic_shared_offset =
      program.static_shared_bytes + (-end & (program.dynamic_shared_alignment - 1));
}

void Grid::write_parameters() {
  parameters.resize(program.parameter_bytes);
  for (size_t i = 0; i < launch.arguments.size(); ++i) write_parameter(i, 0, launch.arguments[i]);
  for (const auto& [index, offset, value] : launch.fields) write_parameter(index, offset, value);
}

void Grid::write_parameter(size_t index, size_t offset, const LaunchArgument& argument) {
  std::byte* const place = parameters.data() + program.parameter_offsets[index] + offset;
  const auto put = [&](const auto& value) { std::memcpy(place, &value, sizeof value); };
  if (const auto* bytes = std::get_if<std::vector<std::byte>>(&argument)) {
    std::ranges::copy(*bytes, place);
  } else if (const auto* address = std::get_if<BufferAddress>(&argument)) {
    put(address_map::allocation_start(address->buffer));
  } else {
    const auto& request = std::get<TensorMapRequest>(argument);
    const TensorDescriptor map = describe_tensor(request);
    if (request.by_value) return put(map);
    put(address_map::allocation_start(allocations.size()));
    const std::span contents = std::as_bytes(std::span(&map, 1));
    allocations.push_back({formatted("the tensor map of parameter {}", index),
                           tensor_maps_.emplace_back(contents.begin(), contents.end())});
  }
}

std::optional<RunReport> Grid::run(int most_threads) {
  const auto workers = static_cast<int>(
      std::min<uint64_t>(most_threads > 0 ? most_threads : usable_cores(), clusters.count()));
  if (workers > 1) speculation.emplace(allocations, workers);
  // Tiny blocks are handed out in batches, so that the threads do not queue for them.
  batch_ = std::clamp<uint64_t>(clusters.count() / workers / 256, 1, 64);
  {
    std::vector<std::jthread> threads;
    try {
      for (int i = 0; i < workers; ++i) threads.emplace_back([this, i] { work(i); });
    } catch (const std::system_error& error) {
      if (threads.empty()) fail({}, "cannot start a thread: {}", error.what());
    }
    watch(static_cast<int>(threads.size()));
  }
  if (speculation && !is_stopped_ && (needs_one_thread_ || speculation->has_failed())) {
    speculation->undo();
    return std::nullopt;
  }
  if (failure_) std::rethrow_exception(failure_);
  return report();
}

RunReport Grid::report() {
  RunReport report{.instructions = instructions_};
  notes_.erase("");
  report.notes.assign(notes_.begin(), notes_.end());
  for (const auto& [cluster, text] : printed_) report.printed += text;
  for (uint32_t site = 0; site < counts_.size(); ++site) {
    const auto [executions, bank_conflicts, sectors] = counts_[site];
    if (executions == 0) continue;
    report.stats.push_back({program.locate(site),
                            std::string(program.sites[site].statement->opcode), executions,
                            bank_conflicts, sectors});
  }
  return report;
}

void Grid::watch(int workers) {
  const auto is_done = [&] {
    std::unique_lock lock(mutex_);
    return worker_done_.wait_for(lock, std::chrono::seconds(1),
                                 [&] { return workers_done_ == workers; });
  };
  const uint64_t blocks_each = launch.cluster.count();
  while (!is_done()) {
    try {
      if (options.progress && !options.progress(finished_ * blocks_each, launch.grid.count())) {
        fail({}, "the run was stopped");
      }
    } catch (...) {
      is_stopped_ = true;
      record_failure(0, std::current_exception());
    }
  }
}

void Grid::work(int thread) {
  try {
    Residents residents(*this, thread);
    run_clusters(residents);
    const std::lock_guard lock(mutex_);
    residents.add_counts(counts_);
  } catch (...) {
    record_failure(0, std::current_exception());
  }
  const std::lock_guard lock(mutex_);
  ++workers_done_;
  worker_done_.notify_one();
}

void Grid::run_clusters(Residents& residents) {
  for (std::unique_lock lock(mutex_); next_ < wanted_;) {
    const uint64_t first = next_, end = std::min(next_ + batch_, clusters.count());
    next_ = end;
    running_.insert(first);
    lock.unlock();
    uint64_t number = first;
    try {
      for (; number < end; ++number) residents.run(number);
      number = end - 1;
      if (end == clusters.count()) residents.finish();
    } catch (const Abandoned&) {
      return;
    } catch (const NeedsOneThread&) {
      needs_one_thread_ = true;
      return record_failure(0, nullptr);
    } catch (...) {
      return record_failure(number, std::current_exception());
    }
    lock.lock();
    running_.erase(first);
    finished_ += end - first;
    instructions_ += std::exchange(residents.instructions, 0);
    if (!residents.printed.empty()) printed_[first] = std::exchange(residents.printed, {});
    oldest_changed_.notify_all();
  }
}

void Grid::record_failure(uint64_t cluster, std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (cluster >= wanted_) return;
  wanted_ = cluster;
  failure_ = std::move(failure);
  oldest_changed_.notify_all();
}

void Grid::note(const std::string& message) {
  const std::lock_guard lock(mutex_);
  notes_.insert(message);
}

void Grid::check_wanted(uint64_t cluster) const {
  if (cluster >= wanted_.load(std::memory_order_relaxed)) throw Abandoned();
}

void Grid::wait_until_oldest(uint64_t cluster) {
  std::unique_lock lock(mutex_);
  oldest_changed_.wait(lock,
                       [&] { return *running_.begin() + batch_ > cluster || cluster >= wanted_; });
  check_wanted(cluster);
}

}  // namespace warpmat::sim
