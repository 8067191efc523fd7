#pragma once

#include "matmul/emit/ring.h"
#include "tile/plan/plan.h"

namespace warpmat::matmul {

/// Applies the epilogue to a warp's rows of a tile, a slab of columns at a time. Where it can, it
/// puts a slab in shared memory, and TMA stores that while the warp goes on.
class Writer {
 public:
  /// For the first warps of the block.
  Writer(Builder& out, const Job& job, const Ring& ring);

  int slab_cols() const { return cols_; }
  int slabs() const { return job_.schedule.n / cols_; }

  void write(const Fragment& sums, const Place& tile, Int slab);
  /// Shared memory must outlive the stores that read it.
  void drain();

 private:
  Builder& out_;
  const Job& job_;
  tile::Plan plan_;
  bool uses_tma_;
  int cols_;
  Int first_row_, room_, is_leader_;
};

}  // namespace warpmat::matmul
