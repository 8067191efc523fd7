#pragma once

#include "target/target.h"
#include "warpmat/compile.h"
#include "warpmat/run.h"

// From PTX and arguments to a launch, on a GPU or on the simulator. Nothing here needs LLVM.
namespace warpmat::runner {

/// PTX to run, with the kernels as their author wrote them if that was not in PTX.
struct Runnable {
  Source ptx;
  Target target;
  std::vector<Kernel> kernels;
  std::vector<Product> products;
};

/// Of `options`, those that say how to compile play no part.
RunReport run(const Runnable& code, std::span<const Argument> arguments, const RunOptions& options);

}  // namespace warpmat::runner
