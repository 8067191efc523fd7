#pragma once

#include <memory>

#include <mlir/IR/MLIRContext.h>

#include "warpmat/source.h"

namespace warpmat::tile {

/// An MLIR context for one compile. Loading its dialects takes longer than the rest of a small
/// compile, so it goes on to serve later ones.
class ContextLease {
 public:
  explicit ContextLease(const Source& source);
  ContextLease(const ContextLease&) = delete;
  ContextLease& operator=(const ContextLease&) = delete;
  ~ContextLease();

  mlir::MLIRContext& context() const { return *held_.context; }

  struct Held {
    std::unique_ptr<mlir::MLIRContext> context;
    size_t wear = 0;  ///< in bytes of source
  };

 private:
  Held held_;
};

}  // namespace warpmat::tile
