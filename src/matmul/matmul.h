#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"
#include "warpmat/product.h"

namespace mlir {
class Operation;
}

namespace warpmat::matmul {

struct Options {
  Target target;
  std::string_view family;    ///< of the instructions that multiply; if empty, the best
  std::string_view schedule;  ///< what the user has chosen of it
  bool allows_tf32 = false;
};

/// Replaces all that `module` holds with kernels for those of its functions that compute a product.
/// Without such a function it changes nothing.
std::vector<Product> make_kernels(mlir::Operation* module, const Options& options);

}  // namespace warpmat::matmul
