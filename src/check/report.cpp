#include "check/report.h"

#include <llvm/IR/Module.h>

#include "support/llvm_ir.h"
#include "support/text.h"

namespace warpmat::check {

Note note_on(const llvm::Value& value, const std::string& message) {
  if (const std::optional<Location> place = place_of(&value)) return {*place, message};
  return {.message = formatted("{}: {}", message, shortened(value))};
}

Diagnostic finding_at(const llvm::Instruction& instruction, std::string message) {
  if (const std::optional<Location> place = place_of(&instruction))
    return {*place, std::move(message)};
  return {{instruction.getModule()->getModuleIdentifier()},
          std::move(message),
          {note_on(instruction,
                   formatted("in function '{}', at", instruction.getFunction()->getName().str()))}};
}

}  // namespace warpmat::check
