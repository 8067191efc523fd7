#pragma once

#include "target/target.h"

namespace llvm {
class Module;
}

namespace warpmat::driver {

/// Rewrites checked IR for AMD so that the PTX back end takes it, with short pointers. What PTX
/// lacks becomes inline assembly that only the simulator reads. Returns the target with the size of
/// wave that the module asks for.
Target disguise_as_nvidia(llvm::Module& module, Target target);

}  // namespace warpmat::driver
