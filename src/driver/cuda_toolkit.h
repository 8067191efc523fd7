#pragma once

#include <string>
#include <string_view>

#include "ptx/translate.h"

namespace llvm {
class Module;
}

// The two things that come from NVIDIA's toolkit, which is looked for only when one is wanted:
// under CUDA_HOME or CUDA_PATH if one is set, or else by the ptxas on PATH and in /usr/local/cuda.
namespace warpmat::driver {

/// The PTX of a module, with the functions that it calls from libdevice inlined.
std::string to_ptx(llvm::Module& module, ptx::Options options);

/// The cubin that ptxas makes. `file` is what an error blames.
std::string to_cubin(std::string_view ptx, Chip chip, const std::string& file);

}  // namespace warpmat::driver
