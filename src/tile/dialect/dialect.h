#pragma once

#include <optional>

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinTypes.h>
#include <mlir/IR/Dialect.h>
#include <mlir/IR/OpDefinition.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/InferTypeOpInterface.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "tile/plan/tile.h"

// clang-format off
#include <tile_dialect.h.inc>
#include <tile_enums.h.inc>
#define GET_TYPEDEF_CLASSES
#include <tile_types.h.inc>
#define GET_OP_CLASSES
#include <tile_ops.h.inc>
// clang-format on

namespace warpmat::tile {

/// Whether this is one of the ops that the others are lowered to.
inline bool is_lowered(mlir::Operation* op) {
  return mlir::isa<CallOp, AssemblyOp, ReadOp, WriteOp, JoinOp, SplitOp>(op);
}

/// The format of a number of this type. Signless integers count as signed.
std::optional<Elem> format_of(mlir::Type type);

/// Gives every value and signature under `root` the type that `change` makes of its own.
void change_types(mlir::Operation* root,
                  llvm::function_ref<mlir::Type(mlir::Type, mlir::Location)> change);

}  // namespace warpmat::tile
