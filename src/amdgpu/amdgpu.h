#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "target/target.h"

namespace llvm {
class Module;
}

namespace warpmat::amdgpu {

inline constexpr std::string_view triple = "amdgcn-amd-amdhsa";

std::string data_layout();

/// Replaces the module's triple, data layout and chip with the target's. A function keeps the wave
/// size that it asks for, if the chip has it and the target has its usual one.
void retarget(llvm::Module& module, const Target& target);

enum class Output : uint8_t { assembly, code_object };

/// Runs LLVM's back end, and lld for a code object, on a module that has been retargeted.
///
/// The back end is the program `warpmat-amdgpu`, installed with this code or on the PATH. Linked
/// in, its static initialisers would slow every start, and it ends the process when it meets code
/// that it cannot compile.
std::string generate(const llvm::Module& module, const Target& target, Output output);

}  // namespace warpmat::amdgpu
