#pragma once

#include "target/target.h"
#include "warpmat/compile.h"

namespace warpmat::driver {

/// PTX to run, with the kernels as their author wrote them if that was not in PTX.
struct Runnable {
  Source ptx;
  Target target;
  std::vector<Kernel> kernels;
};

/// Compiles with the source's line numbers, so that a fault can name them. For an AMD chip the
/// result is the simulator's own dialect of PTX.
Runnable compile_to_run(const Source& source, const CompileOptions& options);

}  // namespace warpmat::driver
