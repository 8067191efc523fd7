#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "target/elem.h"

namespace warpmat {

/// A size or a position in a grid, a cluster or a block.
struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  constexpr uint64_t count() const { return uint64_t{x} * y * z; }
  constexpr uint32_t operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  /// The position that comes `index`th when x runs fastest.
  constexpr Dim3 position(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
  constexpr bool operator==(const Dim3&) const = default;
};

/// "4,2,1"
inline std::string name_of(Dim3 size) {
  return std::to_string(size.x) + ',' + std::to_string(size.y) + ',' + std::to_string(size.z);
}

/// Host memory that a kernel sees as one allocation of global memory, and changes in place.
struct Buffer {
  std::string name;
  std::span<std::byte> bytes;
};

struct BufferAddress {
  size_t buffer;  ///< index into `Launch::buffers`
};

/// What cuTensorMapEncodeTiled takes, for a dense tensor. Dimension 0 is the innermost.
struct TensorMapRequest {
  size_t buffer;
  Elem type;
  std::vector<uint64_t> sizes;
  std::vector<uint32_t> box;
  int swizzle_bytes = 0;
  bool by_value = true;  ///< or else the parameter points at the map
};

/// The value of one PTX parameter.
using LaunchArgument = std::variant<std::vector<std::byte>, BufferAddress, TensorMapRequest>;

/// A value that replaces some bytes of a parameter.
struct LaunchField {
  size_t argument, offset;
  LaunchArgument value;
};

/// One launch of a kernel, as the simulator and a GPU both take it.
struct Launch {
  std::string kernel;
  Dim3 grid, cluster, block;
  size_t shared_bytes = 0;  ///< of dynamic shared memory
  std::vector<Buffer> buffers;
  std::vector<LaunchArgument> arguments;
  std::vector<LaunchField> fields;
};

}  // namespace warpmat
