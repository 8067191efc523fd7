// The few parts of cuda.h that are needed are restated here, so that building needs no toolkit.
#include "gpu/gpu.h"

#include <algorithm>
#include <array>
#include <deque>
#include <functional>

#include <dlfcn.h>

#include "support/error.h"

namespace warpmat::gpu {
namespace {

using Bytes = std::vector<std::byte>;
using Handle = void*;
using DevicePointer = uint64_t;

constexpr int attribute_major = 75, attribute_minor = 76;
constexpr int jit_error_log = 5, jit_error_log_size = 6;
constexpr int function_dynamic_shared = 8, function_large_clusters = 14;
constexpr int launch_cluster_size = 4;
constexpr uint64_t largest_portable_cluster = 8;

struct LaunchAttribute {
  int id;
  alignas(8) Dim3 size;
  std::array<char, 52> rest{};
};

struct LaunchConfig {
  Dim3 grid, block;
  unsigned shared_bytes;
  Handle stream = nullptr;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct alignas(128) EncodedMap {
  std::array<std::byte, 128> bytes;
};

/// Calls the driver's function `name`, whose parameters must have the types of `arguments`.
template <class... Args>
int try_call(const char* name, Args... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail({}, "there is no CUDA driver: libcuda.so.1 does not load");
  void* const function = dlsym(library, name);
  if (function == nullptr) fail({}, "the CUDA driver is too old to have {}", name);
  return reinterpret_cast<int (*)(Args...)>(function)(arguments...);
}

std::string describe(int status) {
  const char* text = nullptr;
  try_call("cuGetErrorString", status, &text);
  return text != nullptr ? text : formatted("error {}", status);
}

template <class... Args>
void call(const char* name, Args... arguments) {
  if (const int status = try_call(name, arguments...))
    fail({}, "{} failed: {}", name, describe(status));
}

int tensor_type_code(Elem type) {
  using enum Elem;
  constexpr std::array codes{u8, u16, u32, s32, u64, s64, f16, f32, f64, bf16};
  return static_cast<int>(std::ranges::find(codes, type) - codes.begin());
}

/// What one launch holds on the card, released in reverse order.
class Session {
 public:
  explicit Session(const Card& card) {
    int device = 0;
    Handle context = nullptr;
    call("cuDeviceGet", &device, card.ordinal);
    // The context lasts as long as the process, since making one takes longer than most launches.
    call("cuDevicePrimaryCtxRetain", &context, device);
    call("cuCtxSetCurrent", context);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    for (const auto& release : releases_) release();
  }

  Handle load(const Source& ptx, const std::string& kernel) {
    std::array<char, 4096> log{};
    std::array options{jit_error_log, jit_error_log_size};
    std::array<uintptr_t, 2> values{reinterpret_cast<uintptr_t>(log.data()), log.size() - 1};
    Handle module = nullptr, function = nullptr;
    if (const int status = try_call("cuModuleLoadDataEx", &module, ptx.contents.c_str(), 2U,
                                    options.data(), values.data())) {
      throw Error({{ptx.name},
                   formatted("the CUDA driver refuses this PTX: {}", describe(status)),
                   {{.message = log.data()}}});
    }
    releases_.emplace_front([module] { try_call("cuModuleUnload", module); });
    call("cuModuleGetFunction", &function, module, kernel.c_str());
    return function;
  }

  DevicePointer upload(std::span<const std::byte> bytes) {
    DevicePointer address = 0;
    call("cuMemAlloc_v2", &address, std::max<size_t>(bytes.size(), 1));
    releases_.emplace_front([address] { try_call("cuMemFree_v2", address); });
    if (!bytes.empty()) call("cuMemcpyHtoD_v2", address, bytes.data(), bytes.size());
    return address;
  }

 private:
  std::deque<std::function<void()>> releases_;
};

EncodedMap encode(const TensorMapRequest& request, DevicePointer address) {
  std::vector<uint64_t> strides;
  strides.reserve(request.sizes.size());
  for (size_t i = 1; i <= request.sizes.size(); ++i) {
    strides.push_back(i < request.sizes.size() ? request.stride_bytes(i) : 0);
  }
  const std::vector<uint32_t> steps(request.box.size(), 1);
  const int swizzle = request.swizzle_bytes == 128 ? 3 : request.swizzle_bytes / 32;
  EncodedMap map{};
  call("cuTensorMapEncodeTiled", &map, tensor_type_code(request.type),
       static_cast<uint32_t>(request.sizes.size()), address + request.offset_bytes(),
       request.sizes.data(), strides.data(), request.box.data(), steps.data(), 0, swizzle, 0, 0);
  return map;
}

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

}  // namespace

std::vector<Card> cards() {
  call("cuInit", 0U);
  int count = 0;
  call("cuDeviceGetCount", &count);
  if (count == 0) fail({}, "the CUDA driver finds no GPU");
  std::vector<Card> found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0, major = 0, minor = 0;
    std::array<char, 256> name{};
    call("cuDeviceGet", &device, ordinal);
    call("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device);
    call("cuDeviceGetAttribute", &major, attribute_major, device);
    call("cuDeviceGetAttribute", &minor, attribute_minor, device);
    found.push_back({ordinal, name.data(), 10 * major + minor});
  }
  return found;
}

void run(const Card& card, const Source& ptx, const Launch& launch) {
  Session session(card);
  Handle function = session.load(ptx, launch.kernel);
  std::vector<DevicePointer> addresses;
  addresses.reserve(launch.buffers.size());
  for (const Buffer& buffer : launch.buffers) addresses.push_back(session.upload(buffer.bytes));

  std::vector<Bytes> values;
  std::vector<const void*> parameters;
  parameters.reserve(launch.arguments.size());
  for (const LaunchArgument& argument : launch.arguments) {
    parameters.push_back(values.emplace_back(value_of(argument, addresses, session)).data());
  }
  for (const auto& [index, offset, value] : launch.fields) {
    std::ranges::copy(value_of(value, addresses, session), &values[index][offset]);
  }

  call("cuFuncSetAttribute", function, function_dynamic_shared,
       static_cast<int>(launch.shared_bytes));
  if (launch.cluster.count() > largest_portable_cluster)
    call("cuFuncSetAttribute", function, function_large_clusters, 1);
  const LaunchAttribute cluster{launch_cluster_size, launch.cluster};
  const LaunchConfig config{.grid = launch.grid,
                            .block = launch.block,
                            .shared_bytes = static_cast<unsigned>(launch.shared_bytes),
                            .attributes = &cluster,
                            .attribute_count = launch.cluster.count() > 1 ? 1U : 0U};
  call("cuLaunchKernelEx", &config, function, parameters.data(), Handle());
  if (const int status = try_call("cuCtxSynchronize")) {
    throw Error({{ptx.name},
                 formatted("the kernel failed on {}: {}", card.name, describe(status)),
                 {{.message = "`--on sim` can say where"}}});
  }
  for (size_t i = 0; i < launch.buffers.size(); ++i) {
    if (launch.buffers[i].bytes.empty()) continue;
    call("cuMemcpyDtoH_v2", launch.buffers[i].bytes.data(), addresses[i],
         launch.buffers[i].bytes.size());
  }
}

}  // namespace warpmat::gpu
