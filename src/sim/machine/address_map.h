#pragma once

#include <cstdint>

#include "target/space.h"

// Where things are, as a kernel sees them. Allocations lie far apart, so that an access that misses
// its own does not land in another.
namespace warpmat::sim::address_map {

// Outside global memory, an address has 32 bits and tells its own state space.
inline constexpr uint64_t block_stride = 1 << 24;  ///< between the blocks of a cluster
inline constexpr uint64_t shared_start = 1024;
inline constexpr uint64_t local_start = 0x1800'0000;
inline constexpr uint64_t most_stack_bytes = 512 * 1024;  ///< for a thread, as in CUDA
inline constexpr uint64_t constant_start = 0x2800'0000;
inline constexpr uint64_t parameter_start = 0x3800'0000;
inline constexpr uint64_t function_start = 0x4800'0000;
inline constexpr uint64_t function_stride = 16;

/// What makes such an address generic.
inline constexpr uint64_t window = uint64_t{0x7f} << 32;

constexpr Space space_of_short(uint64_t address) {
  switch (address >> 28) {
    case 0: return Space::cluster;
    case local_start >> 28: return Space::local;
    case constant_start >> 28: return Space::constant;
    case parameter_start >> 28: return Space::param;
    default: return Space::global;
  }
}

constexpr Space space_of_generic(uint64_t address) { return space_of_short(address - window); }

inline constexpr int allocation_bits = 40;

/// Each allocation starts in the middle of a range of its own. The arguments' come first.
constexpr uint64_t allocation_start(uint64_t index) {
  return (2 * index + 3) << (allocation_bits - 1);
}
constexpr uint64_t allocation_near(uint64_t address) { return (address >> allocation_bits) - 1; }

}  // namespace warpmat::sim::address_map
