#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "target/elem.h"

namespace warpmat {

/// How the copies through a tensor map walk, place and fill. Dimension 0 is the innermost.
struct TensorWalk {
  static constexpr int most_dimensions = 5;

  enum class Mode : uint8_t { tiled, im2col, w, w128 };
  /// Elements narrower than a byte. With padding, each 16 of them take 16 bytes of shared memory.
  enum class Packing : uint8_t { none, b4x16, b4x16_p64, b6x16_p32 };
  /// The pieces that a swizzle of 128 bytes moves.
  enum class Atom : uint8_t { b16, b32, b32_flipped, b64 };

  Mode mode = Mode::tiled;
  Packing packing = Packing::none;
  Atom atom = Atom::b16;
  enum class Fill : uint8_t { zero, nan } fill = Fill::zero;
  std::array<uint8_t, most_dimensions> steps{1, 1, 1, 1, 1};
  /// For im2col, how far the corners of the pixels lie from the image's: W, H and D.
  std::array<int16_t, most_dimensions - 2> lower{}, upper{};

  constexpr bool is_padded() const { return packing > Packing::b4x16; }
  /// Of an element of `type` in global memory.
  constexpr int element_bits(Elem type) const {
    return packing == Packing::none ? bits(type) : packing == Packing::b6x16_p32 ? 6 : 4;
  }
  constexpr int shared_bits(Elem type) const { return is_padded() ? 8 : element_bits(type); }
};

/// What cuTensorMapEncodeTiled and its like take. Dimension 0 is the innermost.
struct TensorMapRequest {
  size_t buffer;
  Elem type;
  std::vector<uint64_t> sizes;
  std::vector<uint32_t> box;  ///< for im2col, the channels and the pixels
  int swizzle_bytes = 0;
  bool by_value = true;           ///< or else the parameter points at the map
  std::vector<uint64_t> strides;  ///< in elements; empty for a dense tensor
  uint64_t offset = 0;            ///< in elements, from the start of the buffer
  TensorWalk walk;

  uint64_t offset_bytes() const { return offset * walk.element_bits(type) / 8; }
  uint64_t stride(size_t dimension) const {
    if (!strides.empty()) return strides[dimension];
    return dimension == 0 ? 1 : stride(dimension - 1) * sizes[dimension - 1];
  }
  uint64_t stride_bytes(size_t dimension) const {
    return stride(dimension) * walk.element_bits(type) / 8;
  }
};

}  // namespace warpmat
