#pragma once

#include <string>
#include <vector>

namespace warpmat {

/// A parameter as the kernel's author wrote it.
struct Parameter {
  /// Stands for a size, stride or offset that is known only at run time.
  static constexpr long dynamic = -1;

  enum class Kind { scalar, pointer, memref };

  Kind kind = Kind::scalar;
  std::string type;  ///< of a scalar or a memref's elements, as PTX names it; "b32" if signless
  /// A memref travels as `gpu.launch_func` passes it: two pointers, then as 64-bit integers the
  /// offset, the sizes and the strides. A memref of vectors has their shape in `element_shape`.
  std::vector<long> shape, strides, element_shape;
  long offset = 0;
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
};

}  // namespace warpmat
