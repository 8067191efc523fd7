#pragma once

#include <array>
#include <optional>
#include <string>

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>

#include "warpmat/diagnostic.h"

// What the checker and the back end must read alike in LLVM IR.
namespace warpmat {

/// The functions by which a module asks which chip it is on.
inline constexpr std::array reflect_functions{"__nvvm_reflect", "__nvvm_reflect_ocl",
                                              "llvm.nvvm.reflect"};

using Blocks = llvm::SmallVector<const llvm::BasicBlock*, 4>;

/// Where a terminator can go, each block once. Code behind a constant condition may be illegal on
/// the target, and nothing unwinds.
inline Blocks live_successors(const llvm::Instruction& terminator) {
  using namespace llvm;
  if (const auto* branch = dyn_cast<BranchInst>(&terminator); branch && branch->isConditional()) {
    if (const auto* known = dyn_cast<ConstantInt>(branch->getCondition())) {
      return {branch->getSuccessor(known->isZero() ? 1 : 0)};
    }
  } else if (const auto* table = dyn_cast<SwitchInst>(&terminator)) {
    if (const auto* known = dyn_cast<ConstantInt>(table->getCondition())) {
      return {table->findCaseValue(known)->getCaseSuccessor()};
    }
  } else if (const auto* invoke = dyn_cast<InvokeInst>(&terminator)) {
    return {invoke->getNormalDest()};
  }
  Blocks all(successors(&terminator));
  SmallPtrSet<const BasicBlock*, 4> seen;
  erase_if(all, [&](const BasicBlock* to) { return !seen.insert(to).second; });
  return all;
}

/// A function that gives the argument at a position, if that is a constant.
inline auto constants_of(const llvm::CallBase& call) {
  return [&call](unsigned position) {
    const auto* given = llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(position));
    return given != nullptr ? given->getValue().tryZExtValue() : std::nullopt;
  };
}

/// Where the debug info says that a value comes from.
inline std::optional<Location> place_of(const llvm::Value* value) {
  const auto* instruction = llvm::dyn_cast_or_null<llvm::Instruction>(value);
  const llvm::DILocation* line =
      instruction != nullptr ? instruction->getDebugLoc().get() : nullptr;
  if (line == nullptr || line->getLine() == 0) return std::nullopt;
  const llvm::StringRef folder = line->getDirectory(), file = line->getFilename();
  const bool is_whole = folder.empty() || file.starts_with("/");
  return Location{is_whole ? file.str() : (folder + "/" + file).str(),
                  static_cast<int>(line->getLine()), static_cast<int>(line->getColumn())};
}

/// A value or a type as IR writes it, for a message.
std::string shortened(const auto& printable) {
  constexpr size_t longest = 300;
  std::string text;
  llvm::raw_string_ostream(text) << printable;
  const llvm::StringRef line = llvm::StringRef(text).trim();
  return line.size() <= longest ? line.str() : line.take_front(longest).str() + " ...";
}

}  // namespace warpmat
