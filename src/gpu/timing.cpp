// Runs are captured in a graph, so that the host's cost of a launch is not what gets measured.
#include <algorithm>
#include <array>

#include "gpu/driver.h"

namespace warpmat::gpu {
namespace {

/// Several times any card's L2 cache.
constexpr size_t rotated_bytes = size_t{512} << 20;
constexpr size_t most_copies = 64, fewest_runs = 16, rounds = 7;
constexpr int capture_this_thread = 1;

double time_in(Session& session, std::span<const Buffer> buffers, const Preparation& prepare_for,
               const std::string& name) {
  Handle stream = nullptr, graph = nullptr, runnable = nullptr, start = nullptr, stop = nullptr;
  call("cuStreamCreate", &stream, 0U);
  session.own("cuStreamDestroy_v2", stream);

  size_t bytes = 1;
  for (const Buffer& buffer : buffers) bytes += buffer.bytes.size();
  std::vector<Work> copies;
  std::vector<DevicePointer> addresses;
  while (copies.size() < std::min(most_copies, 1 + rotated_bytes / bytes)) {
    addresses = session.upload(buffers);
    copies.push_back(prepare_for(addresses));
  }
  copies.back()(stream);
  session.download(buffers, addresses, name);

  const size_t runs = std::max(fewest_runs, copies.size());
  call("cuStreamBeginCapture_v2", stream, capture_this_thread);
  for (size_t i = 0; i < runs; ++i) copies[i % copies.size()](stream);
  call("cuStreamEndCapture", stream, &graph);
  call("cuGraphInstantiateWithFlags", &runnable, session.own("cuGraphDestroy", graph), 0ULL);
  session.own("cuGraphExecDestroy", runnable);
  for (Handle* event : {&start, &stop}) {
    call("cuEventCreate", event, 0U);
    session.own("cuEventDestroy_v2", *event);
  }

  std::array<float, rounds> milliseconds{};
  for (float& round : milliseconds) {
    call("cuEventRecord", start, stream);
    call("cuGraphLaunch", runnable, stream);
    call("cuEventRecord", stop, stream);
    call("cuEventSynchronize", stop);
    call("cuEventElapsedTime", &round, start, stop);
  }
  std::ranges::sort(milliseconds);
  return 1000.0 * milliseconds[rounds / 2] / static_cast<double>(runs);
}

}  // namespace

double time(const Card& card, std::span<const Buffer> buffers, const Preparation& prepare_for) {
  Session session(card);
  return time_in(session, buffers, prepare_for, {});
}

double time(const Card& card, const Source& code, std::span<const Launch> launches) {
  if (launches.empty()) return 0;
  Session session(card);
  Handle module = session.load(code);
  const auto prepare_for = [&](std::span<const DevicePointer> addresses) {
    return prepare(session, module, launches, addresses);
  };
  return time_in(session, launches.front().buffers, prepare_for, code.name);
}

}  // namespace warpmat::gpu
