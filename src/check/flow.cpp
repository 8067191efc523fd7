#include "check/flow.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

namespace warpmat::check {

// Post-dominators by the method of Cooper, Harvey and Kennedy. LLVM's would count the paths that
// end in `unreachable`, and so lanes would never meet again after an assertion.
Flow::Flow(const llvm::Function& function) : entry_(&function.getEntryBlock()) {
  for (const Block block : llvm::ReversePostOrderTraversal(&function))
    order_.try_emplace(block, order_.size());

  std::vector<Block> backwards;
  llvm::SmallPtrSet<Block, 32> seen;
  for (const llvm::BasicBlock& block : function) {
    if (!llvm::isa<llvm::ReturnInst>(block.getTerminator())) continue;
    llvm::append_range(backwards, llvm::inverse_post_order_ext(&block, seen));
    meeting_[&block] = nullptr;
  }
  llvm::DenseMap<Block, size_t> rank{{nullptr, backwards.size()}};
  for (const auto [index, block] : llvm::enumerate(backwards)) rank[block] = index;
  const auto common = [&](Block one, Block other) {
    while (one != other) {
      Block& earlier = rank[one] < rank[other] ? one : other;
      earlier = meeting_[earlier];
    }
    return one;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Block block : llvm::reverse(backwards)) {
      std::optional<Block> found;
      for (const Block next : llvm::successors(block)) {
        if (meeting_.contains(next)) found = found ? common(*found, next) : next;
      }
      if (!found) continue;
      const auto [entry, is_new] = meeting_.try_emplace(block, *found);
      changed |= is_new || std::exchange(entry->second, *found) != *found;
    }
  }
}

Block Flow::meeting(Block block) const { return meeting_.lookup(block); }

bool Flow::always_runs(Block block) const {
  Block passed = entry_;
  while (passed != nullptr && passed != block) passed = meeting(passed);
  return passed == block;
}

bool Flow::is_only_way_in(Block from, Block block) const {
  return llvm::all_of(llvm::predecessors(block), [&](Block previous) {
    return (previous == from) == (order_.lookup(previous) < order_.lookup(block));
  });
}

Flow::Parting Flow::parting(Block block) const {
  const Block met = meeting(block);
  llvm::SetVector<Block> apart;
  const auto go_on = [&](Block from) {
    for (const Block next : llvm::successors(from)) {
      if (next != met) apart.insert(next);
    }
  };
  go_on(block);
  for (size_t done = 0; done < apart.size();) go_on(apart[done++]);

  Parting result{.apart = {apart.begin(), apart.end()}};
  llvm::sort(result.apart,
             [&](Block one, Block other) { return order_.lookup(one) < order_.lookup(other); });
  // Each block is named after the edge or the join that all of its lanes came through.
  llvm::DenseMap<Block, Block> names;
  const auto name_on_entry = [&](Block next) {
    Block name = nullptr;
    for (const Block previous : llvm::predecessors(next)) {
      const Block arriving = previous == block ? next : names.lookup(previous);
      if (arriving != nullptr && name != nullptr && arriving != name) {
        result.joins.push_back(next);
        return next;
      }
      if (arriving != nullptr) name = arriving;
    }
    return name;
  };
  std::vector<Block> heads;  // of the loops around the branch, which only back edges enter
  for (const Block next : result.apart) {
    if (order_.lookup(next) <= order_.lookup(block)) {
      heads.push_back(next);
    } else {
      names[next] = name_on_entry(next);
    }
  }
  for (const Block head : heads) name_on_entry(head);
  if (met != nullptr) name_on_entry(met);
  return result;
}

}  // namespace warpmat::check
