#pragma once

#include "target/tensor_map.h"
#include "warpmat/run.h"

namespace warpmat::runner {

/// The map of the array in `buffer`, held to the CUDA driver's rules. `index` is the argument's.
TensorMapRequest request_tensor_map(const TensorMap& map, size_t buffer, size_t index);

}  // namespace warpmat::runner
