#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "sim/machine/address_map.h"
#include "target/tensor_map.h"

namespace warpmat::sim {

/// What a copy puts into each 16 bits outside its tensor if it fills with NaN, and fma.oob looks
/// for.
inline constexpr uint16_t outside_nan = 0x7ff7;

/// The 128 bytes of a tensor map. A GPU's are opaque, so the simulator has a form of its own.
struct TensorDescriptor {
  static constexpr uint32_t expected_mark = 0x70616d74;

  uint64_t address = 0;
  std::array<uint64_t, TensorWalk::most_dimensions> strides{};  ///< in bytes
  std::array<uint32_t, TensorWalk::most_dimensions> sizes{}, box{};
  uint32_t mark = expected_mark;
  uint32_t rank = 0, swizzle_bytes = 0;
  TensorWalk walk;
  Elem type = Elem::b8;
  std::array<uint8_t, 5> unused{};
};
static_assert(sizeof(TensorDescriptor) == 128);

inline TensorDescriptor describe_tensor(const TensorMapRequest& request) {
  TensorDescriptor map{
      .address = address_map::allocation_start(request.buffer) + request.offset_bytes(),
      .rank = static_cast<uint32_t>(request.sizes.size()),
      .swizzle_bytes = static_cast<uint32_t>(request.swizzle_bytes),
      .walk = request.walk,
      .type = request.type};
  for (size_t i = 0; i < map.rank; ++i) map.strides[i] = request.stride_bytes(i);
  std::ranges::copy(request.sizes, map.sizes.begin());
  std::ranges::copy(request.box, map.box.begin());
  return map;
}

}  // namespace warpmat::sim
