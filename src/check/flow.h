#pragma once

#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Function.h>

namespace warpmat::check {

using Block = const llvm::BasicBlock*;

/// Where the lanes that a branch parts meet again. A path that cannot return, as after a failed
/// assertion, is not waited for.
class Flow {
 public:
  explicit Flow(const llvm::Function& function);

  /// The first block that every way from `block` to a return passes. Null if there is none.
  Block meeting(Block block) const;
  /// Whether every run of the function passes the block.
  bool always_runs(Block block) const;
  /// Whether every other edge into the block closes a loop.
  bool is_only_way_in(Block from, Block block) const;

  /// What happens if lanes leave a block by different edges.
  struct Parting {
    std::vector<Block> apart;  ///< the blocks that they may run before they meet
    std::vector<Block> joins;  ///< those that they enter by different edges, the meeting among them
  };
  Parting parting(Block block) const;

 private:
  /// Reverse postorder of the blocks that can be reached.
  llvm::DenseMap<Block, int> order_;
  /// Has the blocks that can return.
  llvm::DenseMap<Block, Block> meeting_;
  Block entry_;
};

}  // namespace warpmat::check
