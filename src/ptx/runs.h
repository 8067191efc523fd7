#pragma once

#include <deque>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/BasicBlock.h>

namespace warpmat::ptx {

/// Loads or stores of neighbouring bytes that one instruction can do: the loads where the first is,
/// the stores where the last is. ptxas cannot join them, since it does not know alignments.
struct Run {
  llvm::SmallVector<const llvm::Instruction*, 4> members;  ///< by address
  const llvm::Instruction* leader;
  uint32_t leader_offset;
  uint32_t bytes;  ///< a power of two, and the alignment
};

/// The runs of one block at a time.
class Runs {
 public:
  void find(const llvm::BasicBlock& block);
  const Run* of(const llvm::Instruction& access) const { return by_member_.lookup(&access); }

 private:
  std::deque<Run> runs_;
  llvm::DenseMap<const llvm::Instruction*, const Run*> by_member_;
};

}  // namespace warpmat::ptx
