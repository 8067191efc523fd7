#pragma once

#include <string_view>

#include "catalog/form.h"

namespace warpmat::catalog {

/// What the place of tcgen05.mma's operands in tensor memory depends on.
struct TensorProduct {
  Shape shape;
  Arithmetic arithmetic;
  int input_bits;  ///< of the slot of one element of A
  bool weight_stationary;
};

/// Where "d", "a", "meta", "scale_a" or "scale_b" is, counted from its address. The lanes of the
/// layout are those of tensor memory, from 128 on in the second block of a pair, and its registers
/// are the columns. The factors of B are padded to a multiple of 32 columns.
Layout tensor_layout(std::string_view operand, const TensorProduct& product);

/// The same for a row of the catalogue, in any of its `run_time_shapes`.
Layout tensor_layout(std::string_view operand, const Form& form, Shape shape);

}  // namespace warpmat::catalog
