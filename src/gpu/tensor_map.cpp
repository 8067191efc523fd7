#include <algorithm>

#include "gpu/driver.h"

namespace warpmat::gpu {
namespace {

int type_code(const TensorMapRequest& request) {
  using enum Elem;
  constexpr std::array codes{u8, u16, u32, s32, u64, s64, f16, f32, f64, bf16, f32, tf32, tf32};
  if (const auto packing = static_cast<int>(request.walk.packing); packing > 0)
    return static_cast<int>(codes.size()) + packing - 1;
  return static_cast<int>(std::ranges::find(codes, request.type) - codes.begin());
}

}  // namespace

EncodedMap encode(const TensorMapRequest& request, DevicePointer address) {
  using Mode = TensorWalk::Mode;
  constexpr int no_interleave = 0, no_promotion = 0;
  const TensorWalk& walk = request.walk;
  std::vector<uint64_t> strides(request.sizes.size());
  for (size_t i = 1; i < strides.size(); ++i) strides[i - 1] = request.stride_bytes(i);
  const std::vector<uint32_t> steps(walk.steps.begin(), walk.steps.end());
  const std::vector<int> lower(walk.lower.begin(), walk.lower.end()),
      upper(walk.upper.begin(), walk.upper.end());
  const int swizzle =
      request.swizzle_bytes == 128 ? 3 + static_cast<int>(walk.atom) : request.swizzle_bytes / 32;
  EncodedMap map{};
  const auto with = [&](const char* function, auto... box) {
    call(function, &map, type_code(request), static_cast<uint32_t>(request.sizes.size()),
         address + request.offset_bytes(), request.sizes.data(), strides.data(), box..., swizzle,
         no_promotion, static_cast<int>(walk.fill));
  };
  if (walk.mode == Mode::tiled) {
    with("cuTensorMapEncodeTiled", request.box.data(), steps.data(), no_interleave);
  } else if (walk.mode == Mode::im2col) {
    with("cuTensorMapEncodeIm2col", lower.data(), upper.data(), request.box[0], request.box[1],
         steps.data(), no_interleave);
  } else {
    with("cuTensorMapEncodeIm2colWide", lower[0], upper[0], request.box[0], request.box[1],
         steps.data(), no_interleave, walk.mode == Mode::w128 ? 1 : 0);
  }
  return map;
}

}  // namespace warpmat::gpu
