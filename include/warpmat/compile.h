#pragma once

#include <array>
#include <string>
#include <vector>

#include "warpmat/diagnostic.h"
#include "warpmat/product.h"
#include "warpmat/source.h"

namespace warpmat {

/// The stage at which a compile stops.
enum class Emit {
  assembly,  ///< the target's own text
  nvvm,      ///< MLIR in the llvm and nvvm dialects
  llvm,      ///< the LLVM IR that goes to the back end
  ptx,
  cubin,  ///< machine code, from the ptxas of an installed CUDA toolkit
  rocdl,  ///< MLIR in the llvm and rocdl dialects
  amdgcn,
  hsaco,  ///< a code object that AMD's runtime loads
};

/// In the order of `Emit`.
inline constexpr auto stage_names = std::to_array<std::string_view>(
    {"", "nvvm", "llvm", "ptx", "cubin", "rocdl", "amdgcn", "hsaco"});
Result<Emit> stage_named(std::string_view name);

struct CompileOptions {
  std::string target;  ///< "sm_90a" and the like
  std::string ptx;     ///< "8.7"; if empty, the lowest version that serves
  Emit emit = Emit::assembly;
  /// The instructions that multiply tiles, such as "wmma". If empty, the best that the chip has.
  std::string family;
  int wave = 0;  ///< 32 or 64, on the AMD chips that have both; if 0, the chip's usual size
  /// For a whole product: any of the parts of a `Variant::schedule`. The cost model picks the rest.
  std::string schedule;
  bool tf32 = false;  ///< lets a whole product of f32 keep only 10 bits of each factor's fraction
  /// For NVIDIA: whether any multiplication and addition may become an fma, as in nvcc and Triton.
  bool fuses = false;
  /// For NVIDIA and LLVM IR: whether its pointers to shared, const and local memory have 32 bits.
  bool short_pointers = false;
  /// Leaves the memory of the compile to the system, for a program that is about to end.
  bool leaks = false;
};

struct Compiled {
  std::string code;
  std::vector<Kernel> kernels;
  /// If the source has whole products instead of kernels: how to launch those that were made.
  std::vector<Product> products;
};

/// The kernels and products as JSON, which docs/matmul.md describes.
std::string launch_json(const Compiled& compiled);

/// Compiles `.mlir`, `.ll` or `.bc`.
Result<Compiled> compile(const Source& source, const CompileOptions& options);

}  // namespace warpmat
