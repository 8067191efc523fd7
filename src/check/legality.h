#pragma once

#include <optional>

#include "check/uses.h"

namespace warpmat::check {

/// The target with the wave size that a function asks for.
Target target_for(const llvm::Function& function, Target target);

/// Why the target cannot run this instruction with these operands, if it cannot.
std::optional<Diagnostic> why_illegal(const Use& use, const Target& target);

}  // namespace warpmat::check
