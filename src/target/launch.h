#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "support/few.h"
#include "target/chip.h"
#include "target/tensor_map.h"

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

/// The most shared memory that a block can have, from each vendor's programming guide.
constexpr int most_shared_bytes(Chip chip) {
  constexpr int kib = 1024;
  switch (info(chip).generation) {
    case Generation::volta: return 96 * kib;
    case Generation::ampere: return (one_of(chip, Chip::sm_80, Chip::sm_87) ? 163 : 99) * kib;
    case Generation::ada:
    case Generation::blackwell_rtx: return 99 * kib;
    case Generation::hopper:
    case Generation::blackwell: return 227 * kib;
    case Generation::cdna4: return 160 * kib;
    case Generation::gfx125x: return 320 * kib;
    default: return 64 * kib;
  }
}

/// Of that, what its variables may take, unless the code is for one chip alone.
inline constexpr int most_static_shared_bytes = 48 * 1024;

/// Host memory that a kernel sees as one allocation of global memory, and changes in place.
struct Buffer {
  std::string name;
  std::span<std::byte> bytes;
};

struct BufferAddress {
  size_t buffer;  ///< index into `Launch::buffers`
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
  size_t shared_bytes = 0;      ///< of dynamic shared memory
  bool is_cooperative = false;  ///< all blocks run at once, and have a barrier
  std::vector<Buffer> buffers;
  std::vector<LaunchArgument> arguments;
  std::vector<LaunchField> fields;
};

}  // namespace warpmat
