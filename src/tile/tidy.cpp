#include "tile/tidy.h"

#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Local.h>

#include "tile/rare_loads.h"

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

/// Rewrites the addresses in a loop so that little of them is computed in each round.
class Addresses {
 public:
  Addresses(const Loop& loop, BasicBlock* before, BasicBlock* latch, bool always_carries)
      : loop_(loop),
        before_(before),
        latch_(latch),
        always_carries_(always_carries),
        entering_(before->getTerminator()) {}

  void simplify(GetElementPtrInst& address) {
    if (!hoists(address.getPointerOperand()) || address.getNumIndices() != 1) return;
    Value* const index = address.getOperand(1);
    if (!index->getType()->isIntegerTy(64) || hoists(index)) return;
    Value* simpler = carried(address);
    if (simpler == nullptr && match(index, m_Add(m_Value(), m_Value())))
      simpler = regrouped(address);
    if (simpler != nullptr) address.replaceAllUsesWith(simpler);
  }

 private:
  bool hoists(Value* value) const {
    bool changed = false;
    return loop_.makeLoopInvariant(value, changed, before_->getTerminator());
  }

  /// For a counter times a stride, a pointer that the loop carries; null for any other index. By an
  /// unknown stride ptxas would multiply 64 bits in each round. A constant one it folds where it
  /// unrolls, unless the loads are predicated. Through a long loop it holds both the start and the
  /// sum, and may spill them.
  Value* carried(GetElementPtrInst& address) {
    Value* step = nullptr;
    const auto [factor, stride] = as_product(address.getOperand(1));
    if (isa<Constant>(stride) && !always_carries_) return nullptr;
    auto* counter = dyn_cast<PHINode>(factor);
    if (counter == nullptr || counter->getParent() != loop_.getHeader() ||
        !match(counter->getIncomingValueForBlock(latch_),
               m_Add(m_Specific(counter), m_Value(step))) ||
        !hoists(stride) || !hoists(step)) {
      return nullptr;
    }
    const auto advanced = [&](BasicBlock* where, Value* pointer, Value* count) {
      return IRBuilder<>(where->getTerminator())
          .CreateGEP(address.getSourceElementType(), pointer, times(entering_, stride, count));
    };
    PHINode* pointer = IRBuilder<>(counter).CreatePHI(address.getType(), 2);
    Value* const start = counter->getIncomingValueForBlock(before_);
    pointer->addIncoming(advanced(before_, address.getPointerOperand(), start), before_);
    pointer->addIncoming(advanced(latch_, pointer, step), latch_);
    return pointer;
  }

  static std::pair<Value*, Value*> as_product(Value* index) {
    Value *factor = nullptr, *stride = nullptr;
    if (match(index, m_Mul(m_Value(factor), m_Value(stride)))) return {factor, stride};
    if (uint64_t places = 0;
        match(index, m_Shl(m_Value(factor), m_ConstantInt(places))) && places < 64)
      return {factor, ConstantInt::get(index->getType(), uint64_t{1} << places)};
    return {index, ConstantInt::get(index->getType(), 1)};
  }

  /// For a sum, its steady terms added before the loop, and its constant ones last.
  Value* regrouped(GetElementPtrInst& address) {
    Terms terms;
    collect(address.getOperand(1), 1, terms);
    IRBuilder<> here(&address);
    Value* pointer = address.getPointerOperand();
    const auto add = [&](IRBuilder<>& at, Value* count) {
      pointer = at.CreateGEP(address.getSourceElementType(), pointer, count);
    };
    for (const auto [term, scale] : terms.steady)
      add(entering_, times(entering_, term, here.getInt64(scale)));
    for (const auto [term, scale] : terms.moving)
      add(here, times(here, term, here.getInt64(scale)));
    if (terms.constant != 0) add(here, here.getInt64(terms.constant));
    return pointer;
  }

  struct Terms {
    SmallVector<std::pair<Value*, uint64_t>> steady, moving;  ///< each with its factor
    uint64_t constant = 0;
  };

  void collect(Value* value, uint64_t scale, Terms& terms, int depth = 5) const {
    Value *left = nullptr, *right = nullptr;
    if (uint64_t number = 0; match(value, m_ConstantInt(number))) {
      terms.constant += number * scale;
    } else if (depth > 0 && match(value, m_Add(m_Value(left), m_Value(right)))) {
      collect(left, scale, terms, depth - 1);
      collect(right, scale, terms, depth - 1);
    } else if (depth > 0 && match(value, m_c_Mul(m_Value(left), m_ConstantInt(number)))) {
      collect(left, scale * number, terms, depth - 1);
    } else {
      (hoists(value) ? terms.steady : terms.moving).emplace_back(value, scale);
    }
  }

  static Value* times(IRBuilder<>& at, Value* value, Value* factor) {
    const APInt* power = nullptr;
    if (!match(factor, m_Power2(power))) return at.CreateMul(value, factor);
    return power->isOne() ? value : at.CreateShl(value, power->logBase2());
  }

  const Loop& loop_;
  BasicBlock *before_, *latch_;
  bool always_carries_;
  IRBuilder<> entering_;
};

bool has_many_loads(const Loop& loop) {
  constexpr int many = 72;
  int64_t loads = 0;
  for (const BasicBlock* block : loop.blocks()) loads += count_if(*block, IsaPred<LoadInst>);
  return loads >= many;
}

void simplify_loops(Function& function) {
  LoopInfo loops{DominatorTree(function)};
  SmallPtrSet<const BasicBlock*, 4> carrying;  // by their headers
  bool has_new_loops = false;
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!loop->isInnermost()) continue;
    const bool is_long = has_many_loads(*loop);
    const bool is_nested = take_out_rare_loads(*loop);
    if (is_long || is_nested) carrying.insert(loop->getHeader());
    has_new_loops |= is_nested;
  }
  if (has_new_loops) loops = LoopInfo(DominatorTree(function));
  for (BasicBlock& block : function) {
    const Loop* loop = loops.getLoopFor(&block);
    BasicBlock *before = nullptr, *latch = nullptr;
    if (loop == nullptr || !loop->getIncomingAndBackEdge(before, latch)) continue;
    Addresses addresses(*loop, before, latch, carrying.contains(loop->getHeader()));
    for (Instruction& instruction : block) {
      auto* address = dyn_cast<GetElementPtrInst>(&instruction);
      if (address != nullptr && !address->hasAllConstantIndices()) addresses.simplify(*address);
    }
  }
}

void drop_dead_code(Function& function) {
  for (BasicBlock& block : reverse(function)) {
    for (Instruction& instruction : make_early_inc_range(reverse(block))) {
      if (Value* given = nullptr;
          match(&instruction, m_Intrinsic<Intrinsic::expect>(m_Value(given))))
        instruction.replaceAllUsesWith(given);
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
    simplify_loops(function);
    drop_dead_code(function);
  }
}

}  // namespace warpmat::tile
