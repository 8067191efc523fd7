#pragma once

#include <optional>
#include <string>
#include <vector>

#include "warpmat/kernel.h"

// How to launch the kernels that warpmat schedules for a whole matrix product.
namespace warpmat {

/// A number that is known at compile time, or else is one of `Product::arguments`.
struct Quantity {
  long value = 0;
  int argument = -1;

  bool is_known() const { return argument < 0; }
  bool operator==(const Quantity&) const = default;
};

/// One of the values that carry a function's parameters, as `gpu.launch_func` passes them.
struct KernelArgument {
  enum class Kind { scalar, allocation, pointer, offset, size, stride };

  Kind kind = Kind::scalar;
  int parameter = 0, dimension = 0;
  /// What an offset, size or stride must be. It is the argument itself if anything will do.
  Quantity equals;
};

/// What cuTensorMapEncodeTiled takes. Lists start at the innermost dimension, and count elements.
struct TensorMapArgument {
  int pointer = 0;  ///< index into `Product::arguments`
  Quantity offset;
  int element_bytes = 0;
  std::vector<Quantity> sizes, strides;
  std::vector<long> box;
  long swizzle = 0;  ///< in bytes
};

/// A kernel takes the product's arguments, then the workspace if there is one, then its tensor maps
/// by value. Its grid and its blocks have one dimension.
struct KernelLaunch {
  std::string kernel;
  long threads = 0, cluster = 1, shared_bytes = 0;
  /// A cluster computes `rows` x `cols` of the result, over one of `splits` parts of k.
  long rows = 0, cols = 0, splits = 1;
  /// If not 0, the blocks stay for further tiles, so any whole number of clusters will do.
  long most_blocks = 0;
  std::vector<TensorMapArgument> tensor_maps;

  /// Nothing is launched where this is 0.
  long blocks(long batch, long m, long n) const {
    const long all = batch * ((m + rows - 1) / rows) * ((n + cols - 1) / cols) * splits * cluster;
    return most_blocks > 0 && all > most_blocks ? most_blocks : all;
  }
};

struct Condition {
  int argument = 0;
  long least = 0, most = 0, multiple_of = 1;
};

/// Kernels that compute the product, one after another, for arguments that meet the conditions.
struct Variant {
  std::string schedule;  ///< as `CompileOptions::schedule` takes it
  std::string reason;    ///< why the chip's best schedule is not used, or empty
  std::vector<Condition> conditions;
  long workspace_bytes = 0;  ///< of global memory that may hold anything
  std::vector<KernelLaunch> launches;
};

struct Product {
  /// The most that each of `batch`, `m`, `n` and `k` may be.
  static constexpr long longest_side = 2'000'000'000;

  /// Tensors are passed as memrefs, and results as further parameters.
  Kernel function;
  std::vector<KernelArgument> arguments;
  Quantity batch, m, n, k;
  /// The first whose conditions hold is launched. The last has none.
  std::vector<Variant> variants;
  /// The schedules for the first variant that are worth timing, the cost model's choice first.
  std::vector<std::string> candidates;

  /// The grid of one of its launches, unless that depends on sizes that come at run time.
  std::optional<long> known_blocks(const KernelLaunch& launch) const {
    if (!batch.is_known() || !m.is_known() || !n.is_known()) return std::nullopt;
    return launch.blocks(batch.value, m.value, n.value);
  }
};

}  // namespace warpmat
