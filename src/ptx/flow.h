#pragma once

#include <cstdint>
#include <vector>

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Function.h>

#include "support/llvm_ir.h"

namespace warpmat::ptx {

/// The blocks that can be reached, in reverse postorder, so that a value comes before its uses.
class Flow {
 public:
  struct Block {
    const llvm::BasicBlock* source;
    uint32_t dominator = UINT32_MAX;
    uint32_t latches = 0;  ///< how many backward edges lead here
    bool forbids_unrolling = false;
  };

  explicit Flow(const llvm::Function& function);

  std::vector<Block> blocks;

  uint32_t index(const llvm::BasicBlock* block) const { return indices_[block->getNumber()]; }
  /// Whether every path to `later` is known to pass through `earlier`.
  bool dominates(uint32_t earlier, uint32_t later) const;

 private:
  void order(const llvm::Function& function);

  std::vector<uint32_t> indices_;
  bool is_reducible_ = true;
};

}  // namespace warpmat::ptx
