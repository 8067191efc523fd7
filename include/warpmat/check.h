#pragma once

#include <string>
#include <vector>

#include "warpmat/compile.h"

namespace warpmat {

struct Findings {
  std::vector<Diagnostic> errors;    ///< faults that are certain; `compile` refuses the first
  std::vector<Diagnostic> warnings;  ///< faults that are possible
};

/// Checks how `.mlir`, `.ll` or `.bc` uses the matrix unit. It fails itself only for a file that
/// cannot be read or lowered. `options.emit` is ignored.
Result<Findings> find_faults(const Source& source, const CompileOptions& options);

/// The file's LLVM IR, in which each value is marked `uniform` or `divergent` within a warp.
Result<std::string> describe_uniformity(const Source& source, const CompileOptions& options);

}  // namespace warpmat
