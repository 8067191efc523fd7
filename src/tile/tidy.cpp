#include "tile/tidy.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

namespace warpmat::tile {
namespace {

using namespace llvm;
using namespace PatternMatch;

/// MLIR rounds a quotient down by testing signs, which for a thread's index are known. Without
/// those tests the checker sees that a warp's number is the same in all of its lanes.
void settle_conditions(Function& function) {
  for (Instruction& instruction : instructions(function)) {
    if (!isa<SelectInst>(instruction) && !instruction.getType()->isIntegerTy(1)) continue;
    Value* simpler = simplifyInstruction(&instruction, function.getDataLayout());
    if (simpler != nullptr && simpler != &instruction) instruction.replaceAllUsesWith(simpler);
  }
}

/// Takes out of the loop what an address starts from. If a counter times an unknown stride is added
/// to that, the loop carries the pointer instead: ptxas would multiply 64 bits in each round.
void simplify_address(GetElementPtrInst& address, const Loop& loop) {
  BasicBlock *before = nullptr, *latch = nullptr;
  if (!loop.getIncomingAndBackEdge(before, latch)) return;
  const auto hoists = [&](Value* value) {
    bool changed = false;
    return loop.makeLoopInvariant(value, changed, before->getTerminator());
  };
  Value *base = address.getPointerOperand(), *counter = nullptr, *stride = nullptr, *step = nullptr;
  if (!hoists(base) || address.getNumIndices() != 1 ||
      !match(address.getOperand(1), m_Mul(m_Value(counter), m_Value(stride)))) {
    return;
  }
  auto* phi = dyn_cast<PHINode>(counter);
  if (phi == nullptr || phi->getParent() != loop.getHeader() || !phi->getType()->isIntegerTy(64) ||
      !match(phi->getIncomingValueForBlock(latch), m_Add(m_Specific(phi), m_Value(step))) ||
      isa<Constant>(stride) || !hoists(stride) || !hoists(step)) {
    return;
  }
  IRBuilder<> entering(before->getTerminator()), repeating(latch->getTerminator());
  const auto advanced = [&](IRBuilder<>& at, Value* pointer, Value* count) {
    const APInt* power = nullptr;
    Value* distance = match(count, m_Power2(power)) ? entering.CreateShl(stride, power->logBase2())
                                                    : entering.CreateMul(count, stride);
    return at.CreateGEP(address.getSourceElementType(), pointer, distance);
  };
  PHINode* pointer = IRBuilder<>(phi).CreatePHI(address.getType(), 2);
  pointer->addIncoming(advanced(entering, base, phi->getIncomingValueForBlock(before)), before);
  pointer->addIncoming(advanced(repeating, pointer, step), latch);
  address.replaceAllUsesWith(pointer);
}

void simplify_addresses(Function& function) {
  const LoopInfo loops{DominatorTree(function)};
  for (BasicBlock& block : function) {
    const Loop* loop = loops.getLoopFor(&block);
    if (loop == nullptr) continue;
    for (Instruction& instruction : block) {
      auto* address = dyn_cast<GetElementPtrInst>(&instruction);
      if (address != nullptr && !address->hasAllConstantIndices())
        simplify_address(*address, *loop);
    }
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
    if (function.isDeclaration()) continue;
    settle_conditions(function);
    simplify_addresses(function);
    drop_dead_code(function);
  }
}

}  // namespace warpmat::tile
