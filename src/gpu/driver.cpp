#include "gpu/driver.h"

#include <algorithm>
#include <array>

#include <dlfcn.h>

namespace warpmat::gpu {
namespace {

constexpr int attribute_major = 75, attribute_minor = 76;
constexpr int jit_error_log = 5, jit_error_log_size = 6;

}  // namespace

void* find_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) fail({}, "there is no CUDA driver: libcuda.so.1 does not load");
  void* const function = dlsym(library, name);
  if (function == nullptr) fail({}, "the CUDA driver is too old to have {}", name);
  return function;
}

std::string describe(int status) {
  const char* text = nullptr;
  try_call("cuGetErrorString", status, &text);
  return text != nullptr ? text : formatted("error {}", status);
}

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

Session::Session(const Card& card) : card_name_(card.name) {
  int device = 0;
  Handle context = nullptr;
  call("cuDeviceGet", &device, card.ordinal);
  // The context lasts as long as the process, since making one takes longer than most launches.
  call("cuDevicePrimaryCtxRetain", &context, device);
  call("cuCtxSetCurrent", context);
}

Session::~Session() {
  for (const auto& release : releases_) release();
}

Handle Session::own(const char* release, Handle handle) {
  releases_.emplace_front([release, handle] { try_call(release, handle); });
  return handle;
}

Handle Session::load(const Source& code) {
  std::array<char, 4096> log{};
  std::array options{jit_error_log, jit_error_log_size};
  std::array<uintptr_t, 2> values{reinterpret_cast<uintptr_t>(log.data()), log.size() - 1};
  Handle module = nullptr;
  if (const int status = try_call("cuModuleLoadDataEx", &module, code.contents.c_str(), 2U,
                                  options.data(), values.data())) {
    throw Error({{code.name},
                 formatted("the CUDA driver refuses this PTX: {}", describe(status)),
                 {{.message = log.data()}}});
  }
  return own("cuModuleUnload", module);
}

DevicePointer Session::upload(std::span<const std::byte> bytes) {
  DevicePointer address = 0;
  call("cuMemAlloc_v2", &address, std::max<size_t>(bytes.size(), 1));
  releases_.emplace_front([address] { try_call("cuMemFree_v2", address); });
  if (!bytes.empty()) call("cuMemcpyHtoD_v2", address, bytes.data(), bytes.size());
  return address;
}

std::vector<DevicePointer> Session::upload(std::span<const Buffer> buffers) {
  std::vector<DevicePointer> addresses;
  addresses.reserve(buffers.size());
  for (const Buffer& buffer : buffers) addresses.push_back(upload(buffer.bytes));
  return addresses;
}

void Session::download(std::span<const Buffer> buffers, std::span<const DevicePointer> addresses,
                       const std::string& name) const {
  if (const int status = try_call("cuCtxSynchronize")) {
    throw Error({{name},
                 formatted("the kernel failed on {}: {}", card_name_, describe(status)),
                 {{.message = "`--on sim` can say where"}}});
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes.empty()) continue;
    call("cuMemcpyDtoH_v2", buffers[i].bytes.data(), addresses[i], buffers[i].bytes.size());
  }
}

}  // namespace warpmat::gpu
