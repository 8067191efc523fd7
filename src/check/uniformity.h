#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "check/flow.h"
#include "check/threads.h"
#include "check/uses.h"

namespace warpmat::check {

/// Which values may differ among the lanes of a warp, and which blocks may run without all of them.
/// It follows single bits, so that what is left of a thread's index after `/ 32` is uniform.
class Uniformity {
 public:
  /// `uses` are all those of the module.
  Uniformity(const llvm::Module& module, llvm::ArrayRef<Use> uses, const Target& target);

  bool varies(const llvm::Value* value) const { return varying_bits(value) != 0; }
  /// The operand or the branch that makes a value vary, or the condition of a branch. Null for a
  /// value that varies by its nature.
  const llvm::Value* cause(const llvm::Value* value) const { return facts_.lookup(value).cause; }
  /// The branches that may keep some lanes of a warp out of a block.
  llvm::ArrayRef<const llvm::Instruction*> splits_before(Block block) const;

  struct Context {
    Flow flow;
    Threads threads;
  };
  const Context& context(const llvm::Function& function) const { return contexts_.at(&function); }

 private:
  struct Fact {
    uint64_t bits = 0;
    const llvm::Value* cause = nullptr;
  };

  uint64_t varying_bits(const llvm::Value* value) const { return facts_.lookup(value).bits; }
  void raise(const llvm::Value* value, Fact fact);
  void visit(const llvm::Instruction& instruction);
  void part_lanes(const llvm::Instruction& branch);
  Fact of_operands(const llvm::Instruction& instruction) const;
  Fact of_call(const llvm::CallBase& call);
  uint64_t bits_of(const llvm::Instruction& instruction, uint64_t in_operands) const;
  bool is_between_warps(const llvm::Value* bound, uint64_t varying, const Threads& threads) const;

  std::map<const llvm::Function*, Context> contexts_;
  llvm::DenseMap<const llvm::Value*, Fact> facts_;
  llvm::DenseMap<Block, std::vector<const llvm::Instruction*>> splits_;
  std::vector<const llvm::Instruction*> work_;
};

}  // namespace warpmat::check
