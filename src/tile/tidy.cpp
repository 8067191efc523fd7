#include "tile/tidy.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

namespace warpmat::tile {
namespace {

using namespace llvm;
using namespace PatternMatch;

/// Memrefs travel as descriptors and tiles as arrays, and the checker has to see each value.
void see_through_aggregates(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    auto* part = dyn_cast<ExtractValueInst>(&instruction);
    if (part == nullptr) continue;
    if (Value* inserted = FindInsertedValue(part->getAggregateOperand(), part->getIndices())) {
      part->replaceAllUsesWith(inserted);
    }
  }
}

/// A loop's counter times a stride that the function is passed becomes a running sum. ptxas does
/// that only for constant strides, and multiplies 64 bits slowly.
void add_up_strides(PHINode& counter) {
  BinaryOperator* next = nullptr;
  Value *start = nullptr, *step = nullptr;
  if (!matchSimpleRecurrence(&counter, next, start, step) ||
      next->getOpcode() != Instruction::Add || !isa<Constant, Argument>(step)) {
    return;
  }
  const bool starts_first = counter.getIncomingValue(0) == start;
  BasicBlock *before = counter.getIncomingBlock(starts_first ? 0 : 1),
             *latch = counter.getIncomingBlock(starts_first ? 1 : 0);
  for (User* user : to_vector(counter.users())) {
    Value* stride = nullptr;
    if (!match(user, m_c_Mul(m_Specific(&counter), m_Value(stride))) || !isa<Argument>(stride)) {
      continue;
    }
    IRBuilder<> entering(before->getTerminator()), head(&counter),
        repeating(latch->getTerminator());
    PHINode* sum = head.CreatePHI(counter.getType(), 2);
    sum->addIncoming(entering.CreateMul(start, stride), before);
    sum->addIncoming(repeating.CreateAdd(sum, repeating.CreateMul(step, stride)), latch);
    user->replaceAllUsesWith(sum);
  }
}

void drop_dead_code(Function& function) {
  for (BasicBlock& block : reverse(function)) {
    for (Instruction& instruction : make_early_inc_range(reverse(block))) {
      if (instruction.use_empty() && isInstructionTriviallyDead(&instruction)) {
        instruction.eraseFromParent();
      }
    }
  }
}

}  // namespace

void tidy(Module& module) {
  for (Function& function : module) {
    see_through_aggregates(function);
    for (BasicBlock& block : function) {
      for (PHINode& phi : block.phis()) add_up_strides(phi);
    }
    drop_dead_code(function);
  }
}

}  // namespace warpmat::tile
