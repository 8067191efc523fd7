#pragma once

#include "tile/convert/alignment.h"
#include "tile/plan/plan.h"

namespace warpmat::tile {

/// Takes tests of alignment out of a kernel's loops, where it is the offset or the strides of an
/// argument that are unknown. One test at the kernel's entry chooses between each such outermost
/// loop and a copy of it that may take them to be aligned, so no op is written more than twice.
/// The test reads only arguments, and so all threads of the grid choose alike.
class AlignedLoops {
 public:
  AlignedLoops(mlir::Operation* function, Plan& plan);

  /// What is known where this tile.load or tile.store runs.
  Alignments& alignments_at(mlir::Operation* access) {
    return in_copies_.contains(access) ? tested_ : everywhere_;
  }

 private:
  void copy_under(mlir::Value test, mlir::Operation* loop);

  Alignments everywhere_, tested_;
  llvm::DenseSet<mlir::Operation*> in_copies_;
};

}  // namespace warpmat::tile
