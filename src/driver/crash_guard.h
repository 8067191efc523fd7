#pragma once

#include <optional>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace warpmat::driver {

/// Runs `job`, and returns what stopped it if it crashed. LLVM trusts its input: on a corrupt file
/// it may abort, follow a wild pointer, or recurse until the stack ends. What the job was working
/// on must then be left alone, and not even destroyed. An `Error` passes through. A job must not
/// start another.
std::optional<std::string> crash_of(llvm::function_ref<void()> job);

}  // namespace warpmat::driver
