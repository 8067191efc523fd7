#pragma once

#include <string>

#include <llvm/IR/Instruction.h>

#include "warpmat/diagnostic.h"

namespace warpmat::check {

/// A remark on an instruction or an argument: at its line or, if the input has none, with its text.
Note note_on(const llvm::Value& value, const std::string& message);

/// The same as a finding, to which notes can be added.
Diagnostic finding_at(const llvm::Instruction& instruction, std::string message);

}  // namespace warpmat::check
