// The few parts of cuda.h that are needed are restated where they are used, so that building needs
// no toolkit.
#pragma once

#include <array>
#include <deque>
#include <functional>

#include "gpu/gpu.h"
#include "support/error.h"

namespace warpmat::gpu {

using Handle = void*;
using DevicePointer = uint64_t;

void* find_function(const char* name);
std::string describe(int status);

/// Calls the driver's function `name`, whose parameters must have the types of `arguments`.
template <class... Args>
int try_call(const char* name, Args... arguments) {
  return reinterpret_cast<int (*)(Args...)>(find_function(name))(arguments...);
}

template <class... Args>
void call(const char* name, Args... arguments) {
  if (const int status = try_call(name, arguments...))
    fail({}, "{} failed: {}", name, describe(status));
}

/// What some work holds on a card, released in reverse order.
class Session {
 public:
  explicit Session(const Card& card);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// PTX, or a cubin.
  Handle load(const Source& code);
  DevicePointer upload(std::span<const std::byte> bytes);
  std::vector<DevicePointer> upload(std::span<const Buffer> buffers);
  /// Waits for the card, and copies the buffers back. `name` is that of the code, for an error.
  void download(std::span<const Buffer> buffers, std::span<const DevicePointer> addresses,
                const std::string& name) const;
  /// Has the driver's function `release` called on the handle at the end.
  Handle own(const char* release, Handle handle);

 private:
  std::string card_name_;
  std::deque<std::function<void()>> releases_;
};

struct alignas(128) EncodedMap {
  std::array<std::byte, 128> bytes;
};
/// A tensor map of the buffer at `address`.
EncodedMap encode(const TensorMapRequest& request, DevicePointer address);

/// Launches of a module's kernels, on the buffers at these addresses.
Work prepare(Session& session, Handle module, std::span<const Launch> launches,
             std::span<const DevicePointer> addresses);

}  // namespace warpmat::gpu
