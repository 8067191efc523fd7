#include "ptx/flow.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// How far up the tree of dominators a question may lead, which keeps the time linear.
constexpr int most_steps = 256;

bool forbids_unrolling(const Instruction& latch) {
  const MDNode* loop = latch.getMetadata(LLVMContext::MD_loop);
  return loop != nullptr && any_of(loop->operands(), [](const MDOperand& operand) {
           const auto* hint = dyn_cast_or_null<MDNode>(operand);
           if (hint == nullptr || hint->getNumOperands() == 0) return false;
           if (hint->getOperand(0).equalsStr("llvm.loop.unroll.disable")) return true;
           if (!hint->getOperand(0).equalsStr("llvm.loop.unroll.count")) return false;
           const auto* count = mdconst::dyn_extract_or_null<ConstantInt>(hint->operands().back());
           return count != nullptr && count->isOne();
         });
}

}  // namespace

Flow::Flow(const Function& function) : indices_(function.getMaxBlockNumber()) {
  order(function);
  for (uint32_t from = 0; from < blocks.size(); ++from) {
    const Instruction& terminator = *blocks[from].source->getTerminator();
    for (const BasicBlock* successor : live_successors(terminator)) {
      Block& to = blocks[index(successor)];
      if (index(successor) <= from) {
        ++to.latches;
        to.forbids_unrolling |= forbids_unrolling(terminator);
        is_reducible_ = dominates(index(successor), from);
        continue;
      }
      uint32_t a = from, b = std::min(from, to.dominator);
      for (int step = 0; a != b && step < most_steps; ++step) {
        uint32_t& later = a > b ? a : b;
        later = blocks[later].dominator;
      }
      to.dominator = a == b ? a : 0;
    }
  }
}

bool Flow::dominates(uint32_t earlier, uint32_t later) const {
  for (int step = 0; is_reducible_ && later > earlier && step < most_steps; ++step)
    later = blocks[later].dominator;
  return is_reducible_ && later == earlier;
}

/// Visiting the later of two successors first keeps the order of the source where that will do.
void Flow::order(const Function& function) {
  uint32_t count = 0;
  for (const BasicBlock& block : function) indices_[block.getNumber()] = count++;

  std::vector<bool> is_reached(indices_.size());
  std::vector<std::pair<const BasicBlock*, Blocks>> path;
  const auto enter = [&](const BasicBlock* block) {
    if (is_reached[block->getNumber()]) return;
    is_reached[block->getNumber()] = true;
    Blocks next = live_successors(*block->getTerminator());
    std::ranges::sort(next, {}, [&](const BasicBlock* one) { return index(one); });
    path.emplace_back(block, std::move(next));
  };
  for (enter(&function.getEntryBlock()); !path.empty();) {
    if (path.back().second.empty()) {
      blocks.push_back({path.back().first});
      path.pop_back();
    } else {
      enter(path.back().second.pop_back_val());
    }
  }
  std::ranges::reverse(blocks);
  for (uint32_t i = 0; i < blocks.size(); ++i) indices_[blocks[i].source->getNumber()] = i;
}

}  // namespace warpmat::ptx
