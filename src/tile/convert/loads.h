#pragma once

#include <llvm/ADT/DenseMap.h>

#include "tile/dialect/dialect.h"
#include "tile/emit/transfer.h"
#include "tile/plan/plan.h"

namespace warpmat::tile {

/// Lowers a function's loads. Neighbours share one test of their alignment: with a branch for each,
/// a load could not start before the last had ended.
class Loads {
 public:
  /// The words of each tile go into `words`, at the latest in `finish`.
  Loads(Emitter& out, Plan& plan, llvm::DenseMap<Value, Values>& words)
      : out_(out), plan_(plan), words_(words) {}

  /// Whether `op` is a load that only arithmetic parts from those that wait.
  bool can_take(mlir::Operation* op) const;
  void add(LoadOp op, const Window& window);
  /// Writes those that wait, where the last of them is.
  void finish();

 private:
  struct Waiting {
    LoadOp op;
    Window window;
    AlignmentTest test;
  };

  const Distribution& wanted(LoadOp op) { return plan_.distribution(op.getType().tile()); }
  Values load_all(bool are_aligned);

  Emitter& out_;
  Plan& plan_;
  llvm::DenseMap<Value, Values>& words_;
  std::vector<Waiting> waiting_;
  mlir::Operation* last_ = nullptr;
};

}  // namespace warpmat::tile
