#pragma once

#include <cstdint>
#include <map>

#include <llvm/ADT/DenseMap.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/ValueRange.h>

namespace warpmat::tile {

/// Powers of two that are known to divide indices and addresses.
class Alignments {
 public:
  int64_t divisor(mlir::Value integer);
  /// Of the address of the memref's element at these indices, in bits.
  int64_t element_alignment(mlir::Value memref, mlir::ValueRange indices);
  int64_t stride_divisor(mlir::Value memref, int dim);

  struct Strides {
    llvm::SmallVector<int64_t> steps;
    int64_t offset = 0;
  };
  /// MLIR works these out anew each time, from an affine map.
  const Strides& strides(mlir::MemRefType type);

 private:
  /// Of an integer, or in bits of the address of a memref's first element.
  int64_t known(mlir::Value value);
  int64_t derive_integer(mlir::Value integer);
  int64_t derive_memref(mlir::Value memref);

  llvm::DenseMap<mlir::Value, int64_t> known_;
  std::map<const void*, Strides> strides_;
  int depth_ = 0;
};

/// How many scalars apart a memref's elements are: more than one if they are vectors.
int64_t scalars_per_element(mlir::MemRefType type);

/// The memref of which this one is a view, or itself.
mlir::Value buffer_of(mlir::Value memref);
/// Whether each thread has a buffer of its own behind this memref.
bool is_private(mlir::Value memref);

}  // namespace warpmat::tile
