#pragma once

#include "ptx/prepare/expand.h"

namespace warpmat::ptx {

/// A new block between what is before the builder's place and what is after. The builder moves into
/// it, and back when this ends.
class Detour {
 public:
  /// With a condition, the block is entered only if it holds.
  explicit Detour(Builder& b, llvm::Value* condition = nullptr)
      : b_(b), line_(b.getCurrentDebugLocation()), resume_(b.GetInsertPoint()) {
    before = b.GetInsertBlock();
    after = before->splitBasicBlock(resume_);
    body = llvm::BasicBlock::Create(b.getContext(), "", before->getParent(), after);
    before->getTerminator()->eraseFromParent();
    b.SetInsertPoint(before);
    condition != nullptr ? b.CreateCondBr(condition, body, after) : b.CreateBr(body);
    b.SetInsertPoint(body);
  }

  /// With a condition, the block repeats while it holds.
  void end(llvm::Value* repeats = nullptr) {
    repeats != nullptr ? b_.CreateCondBr(repeats, body, after) : b_.CreateBr(after);
    b_.SetInsertPoint(resume_);
    b_.SetCurrentDebugLocation(line_);
  }

  llvm::PHINode* variable(llvm::Value* initial) {
    llvm::PHINode* phi = b_.CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, before);
    return phi;
  }

  llvm::BasicBlock *before, *body, *after;

 private:
  Builder& b_;
  llvm::DebugLoc line_;
  llvm::BasicBlock::iterator resume_;
};

}  // namespace warpmat::ptx
