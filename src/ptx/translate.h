#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "target/target.h"
#include "warpmat/diagnostic.h"

namespace llvm {
class Module;
}

namespace warpmat::ptx {

/// When a multiplication and an addition may become one fma. Being strict also splits
/// `llvm.fmuladd`.
enum class Contraction : uint8_t { strict, where_flagged, everywhere };

/// How f32 is divided.
enum class Division : uint8_t { approximate, full_range, ieee, ieee_with_subnormals };

struct Options {
  Target target;
  Contraction contraction = Contraction::where_flagged;
  /// Where these are unset, results are correctly rounded unless the instruction is marked `afn`.
  std::optional<Division> division;
  std::optional<bool> exact_square_root;
  bool approximate_log2 = false;  ///< allows `llvm.log2`, which PTX can only approximate
  bool short_pointers = false;    ///< shared, const and local pointers have 32 bits
  bool f32_pairs = true;          ///< vectors use `.f32x2` where the chip has it
  bool relaxed_updates = false;   ///< `atomicrmw` loses its ordering and scope, as it does in llc
  /// What `__nvvm_reflect` answers, besides `__CUDA_ARCH` and `__CUDA_FTZ`.
  std::vector<std::pair<std::string, int>> reflections;
};

inline constexpr std::string_view triple = "nvptx64-nvidia-cuda";

constexpr std::string_view data_layout(bool short_pointers = false) {
  return short_pointers ? "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256-"
                          "v16:16-v32:32-n16:32:64"
                        : "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";
}

/// The PTX of a verified module, which it may rewrite on the way. Throws an `Error` for what the
/// target cannot do.
std::string translate(llvm::Module& module, const Options& options);

/// Why LLVM does not know an intrinsic of this name, and what to write instead.
Diagnostic explain_unknown_intrinsic(std::string_view name);

}  // namespace warpmat::ptx
