#include <algorithm>
#include <array>

#include "gpu/driver.h"

namespace warpmat::gpu {
namespace {

using Bytes = std::vector<std::byte>;

constexpr int function_dynamic_shared = 8, function_large_clusters = 14;
constexpr int launch_cooperative = 2, launch_cluster_size = 4;
constexpr uint64_t largest_portable_cluster = 8;

struct LaunchAttribute {
  int id;
  alignas(8) Dim3 value;
  std::array<char, 52> rest{};
};

struct LaunchConfig {
  Dim3 grid, block;
  unsigned shared_bytes;
  Handle stream = nullptr;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

template <class T>
Bytes bytes_of(const T& value) {
  const std::span bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

Bytes value_of(const LaunchArgument& argument, std::span<const DevicePointer> addresses,
               Session& session) {
  if (const auto* bytes = std::get_if<Bytes>(&argument)) return *bytes;
  if (const auto* address = std::get_if<BufferAddress>(&argument)) {
    return bytes_of(addresses[address->buffer]);
  }
  const auto& request = std::get<TensorMapRequest>(argument);
  const EncodedMap map = encode(request, addresses[request.buffer]);
  return request.by_value ? bytes_of(map) : bytes_of(session.upload(map.bytes));
}

/// A launch whose arguments have their values on the card.
class ReadyLaunch {
 public:
  ReadyLaunch(Session& session, Handle module, const Launch& launch,
              std::span<const DevicePointer> addresses)
      : config_{.grid = launch.grid,
                .block = launch.block,
                .shared_bytes = static_cast<unsigned>(launch.shared_bytes)} {
    if (launch.cluster.count() > 1) attributes_.push_back({launch_cluster_size, launch.cluster});
    if (launch.is_cooperative) attributes_.push_back({launch_cooperative, {1, 0, 0}});
    for (const LaunchArgument& argument : launch.arguments)
      values_.push_back(value_of(argument, addresses, session));
    for (const auto& [index, offset, value] : launch.fields) {
      std::ranges::copy(value_of(value, addresses, session), &values_[index][offset]);
    }
    call("cuModuleGetFunction", &function_, module, launch.kernel.c_str());
    call("cuFuncSetAttribute", function_, function_dynamic_shared,
         static_cast<int>(launch.shared_bytes));
    if (launch.cluster.count() > largest_portable_cluster) {
      call("cuFuncSetAttribute", function_, function_large_clusters, 1);
    }
  }

  void start(Handle stream) const {
    std::vector<const void*> parameters(values_.size());
    std::ranges::transform(values_, parameters.begin(),
                           [](const Bytes& value) { return value.data(); });
    LaunchConfig config = config_;
    config.stream = stream;
    config.attributes = attributes_.data();
    config.attribute_count = attributes_.size();
    call("cuLaunchKernelEx", &config, function_, parameters.data(), Handle());
  }

 private:
  std::vector<LaunchAttribute> attributes_;
  LaunchConfig config_;
  Handle function_ = nullptr;
  std::vector<Bytes> values_;
};

}  // namespace

Work prepare(Session& session, Handle module, std::span<const Launch> launches,
             std::span<const DevicePointer> addresses) {
  std::vector<ReadyLaunch> ready;
  ready.reserve(launches.size());
  for (const Launch& launch : launches) ready.emplace_back(session, module, launch, addresses);
  return [ready = std::move(ready)](Handle stream) {
    for (const ReadyLaunch& launch : ready) launch.start(stream);
  };
}

void run(const Card& card, const Source& code, std::span<const Launch> launches) {
  if (launches.empty()) return;
  Session session(card);
  Handle module = session.load(code);
  const std::vector<DevicePointer> addresses = session.upload(launches.front().buffers);
  prepare(session, module, launches, addresses)(nullptr);
  session.download(launches.front().buffers, addresses, code.name);
}

}  // namespace warpmat::gpu
