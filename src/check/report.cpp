#include "check/report.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>

#include "support/text.h"

namespace warpmat::check {
namespace {

const llvm::DILocation* line_of(const llvm::Value& value) {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
  const llvm::DILocation* line =
      instruction != nullptr ? instruction->getDebugLoc().get() : nullptr;
  return line != nullptr && line->getLine() > 0 ? line : nullptr;
}

Location place_of(const llvm::DILocation& line) {
  const llvm::StringRef folder = line.getDirectory(), file = line.getFilename();
  const bool is_whole = folder.empty() || file.starts_with("/");
  return {is_whole ? file.str() : (folder + "/" + file).str(), static_cast<int>(line.getLine()),
          static_cast<int>(line.getColumn())};
}

std::string text_of(const llvm::Value& value) {
  constexpr size_t longest = 160;
  std::string text;
  llvm::raw_string_ostream(text) << value;
  const llvm::StringRef line = llvm::StringRef(text).trim();
  return line.size() > longest ? line.take_front(longest).str() + "..." : line.str();
}

}  // namespace

Note note_on(const llvm::Value& value, const std::string& message) {
  if (const llvm::DILocation* line = line_of(value)) return {place_of(*line), message};
  return {.message = formatted("{}: {}", message, text_of(value))};
}

Diagnostic finding_at(const llvm::Instruction& instruction, std::string message) {
  if (const llvm::DILocation* line = line_of(instruction))
    return {place_of(*line), std::move(message)};
  return {{instruction.getModule()->getModuleIdentifier()},
          std::move(message),
          {note_on(instruction,
                   formatted("in function '{}', at", instruction.getFunction()->getName().str()))}};
}

}  // namespace warpmat::check
