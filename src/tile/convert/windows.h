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

  bool operator==(const Access& other) const;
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
