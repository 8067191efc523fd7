#pragma once

#include <string>

#include "target/target.h"
#include "warpmat/check.h"

namespace llvm {
class Module;
}

namespace warpmat::check {

/// What is wrong with the way that a module uses matrix instructions and, if `with_warnings`, what
/// may be.
Findings inspect(llvm::Module& module, const Target& target, bool with_warnings);

/// The module's functions, with a verdict beside each value and each block that may lack lanes.
std::string describe_uniformity(llvm::Module& module, const Target& target);

/// Erases the calls that marks.h describes, and what only they used.
void remove_marks(llvm::Module& module);

}  // namespace warpmat::check
