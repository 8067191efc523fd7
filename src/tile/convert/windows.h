#pragma once

#include "tile/convert/alignment.h"
#include "tile/dialect/dialect.h"
#include "tile/emit/transfer.h"

namespace mlir {
class LLVMTypeConverter;
}

namespace warpmat::tile {

/// What tile.load and tile.store have in common.
struct Access {
  template <class Op>
  explicit Access(Op op)
      : tile(op.getTile().getType().tile()),
        memref(op.getMemref()),
        indices(op.getIndices()),
        stride(op.getStride()),
        extent(op.getExtent()),
        transpose(op.getTranspose()) {}
  static Access of(mlir::Operation* load_or_store);

  /// Whether it moves sums, by plain accesses to global memory, and its pieces lie on a grid that
  /// starts at the memref's corner. Then an element's place in the memref decides its lane.
  bool is_on_grid(Position piece_size, Alignments& alignments) const;
  catalog::Major major() const;

  Tile tile;
  mlir::TypedValue<mlir::MemRefType> memref;
  mlir::ValueRange indices;
  Value stride;
  mlir::ValueRange extent;
  bool transpose;
};

/// Where the tile lies. Throws an `Error` if it is known to be where no tile can.
Window window_of(Emitter& out, const Access& access, Alignments& alignments,
                 const mlir::LLVMTypeConverter& types);

}  // namespace warpmat::tile
