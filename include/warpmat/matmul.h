#pragma once

#include <string>

#include "warpmat/diagnostic.h"
#include "warpmat/kernel.h"
#include "warpmat/source.h"

namespace warpmat {

/// D = activation(scale * A * B + bias + D), of which only the product is there by default.
struct Matmul {
  long m = Parameter::dynamic, n = Parameter::dynamic, k = Parameter::dynamic;
  long batch = 1;  ///< any other size gives A, B and D a third dimension
  std::string type =
      "f16";  ///< of A and B: f16, bf16, e4m3, e5m2, their fnuz forms, i8, u8, f32, f64
  /// Of D, and of the bias unless it has 8 bits, when that is f16. If empty: i32 for integers, f16
  /// for the 8-bit floats, and otherwise `type`.
  std::string result_type;
  bool transpose_a = false;  ///< A is given as k x m
  bool transpose_b = false;  ///< B is given as n x k
  bool scale = false;        ///< a last parameter, of f32, or of f64 for f64
  bool bias = false;         ///< a parameter after D, with a value for each column
  bool accumulate = false;   ///< D's old value is added
  std::string activation;    ///< "relu", "gelu" or empty
};

/// The MLIR of a function `matmul(A, B, D[, bias][, scale])`, for `compile` and `run`.
Result<Source> source_of(const Matmul& matmul);

}  // namespace warpmat
