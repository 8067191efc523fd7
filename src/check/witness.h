#pragma once

#include <optional>

#include "check/uniformity.h"

namespace warpmat::check {

/// Two threads of one warp that do not do the same.
struct Witness {
  int thread, other;
  const llvm::Instruction* branch;  ///< where their ways part, if they do
};

/// Looks for proof of a fault that `Uniformity` found possible, by running each thread as far as
/// its index decides what it does.
class Prover {
 public:
  explicit Prover(const Uniformity& uniformity) : uniformity_(uniformity) {}

  /// `thread` runs the block more often than `other` does.
  std::optional<Witness> split_at(Block block);
  /// The two reach the block with different values.
  std::optional<Witness> difference_in(const llvm::Value* value, Block block);

 private:
  std::optional<Witness> search(Block block, const llvm::Value* value);

  bool may_be_known(const llvm::Value* value, int depth = 0);

  const Uniformity& uniformity_;
  llvm::DenseMap<const llvm::Value*, bool> may_be_known_;
  llvm::DenseSet<const llvm::Value*> watched_;
  /// What all searches together may still take. Past it nothing more is proved.
  long steps_left_ = 2'000'000;
};

}  // namespace warpmat::check
