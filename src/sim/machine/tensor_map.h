#pragma once

#include <array>
#include <cstdint>

#include "sim/machine/address_map.h"
#include "target/launch.h"

namespace warpmat::sim {

/// The 128 bytes of a tensor map. A GPU's are opaque, so the simulator has a form of its own.
struct TensorDescriptor {
  static constexpr uint32_t expected_mark = 0x70616d74;
  static constexpr int most_dimensions = 5;

  uint64_t address = 0;
  std::array<uint64_t, most_dimensions> strides{};  ///< in bytes
  std::array<uint32_t, most_dimensions> sizes{}, box{};
  uint32_t mark = expected_mark;
  uint32_t rank = 0, swizzle_bytes = 0;
  Elem type = Elem::b8;
  std::array<uint8_t, 27> unused{};
};
static_assert(sizeof(TensorDescriptor) == 128);

inline TensorDescriptor describe_tensor(const TensorMapRequest& request) {
  TensorDescriptor map{
      .address = address_map::allocation_start(request.buffer) + request.offset_bytes(),
      .rank = static_cast<uint32_t>(request.sizes.size()),
      .swizzle_bytes = static_cast<uint32_t>(request.swizzle_bytes),
      .type = request.type};
  for (size_t i = 0; i < map.rank; ++i) {
    map.strides[i] = request.stride_bytes(i);
    map.sizes[i] = request.sizes[i];
    map.box[i] = request.box[i];
  }
  return map;
}

/// Where a byte of shared memory goes when rows of `swizzle_bytes` have their 16-byte pieces
/// permuted.
constexpr uint64_t swizzled(uint64_t address, uint32_t swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - 16));
}

}  // namespace warpmat::sim
