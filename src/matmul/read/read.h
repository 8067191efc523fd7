#pragma once

#include <optional>

#include "matmul/problem.h"

namespace warpmat::matmul {

struct Reading {
  Product product;  ///< without its variants
  Problem problem;  ///< whose epilogue points at ops of the function
};

/// What a function computes, or nothing if it has no linalg.matmul or linalg.batch_matmul. Throws
/// an `Error` for a function that is not one product with an elementwise epilogue.
std::optional<Reading> read_product(mlir::Operation* function);

}  // namespace warpmat::matmul
