#pragma once

#include "matmul/emit/builder.h"

namespace warpmat::matmul {

/// Of a vector of `count` f32 or f64. MLIR has it only for f32, in three times the instructions.
Value error_function(Builder& out, Value x, int count);

}  // namespace warpmat::matmul
