#pragma once

#include <llvm/ADT/StringSet.h>
#include <mlir/IR/Operation.h>

#include "tile/translate.h"

namespace mlir {
class ConversionTarget;
class LLVMTypeConverter;
class RewritePatternSet;
}  // namespace mlir

// Whatever needs the large headers of the llvm, nvvm and rocdl dialects' translations.
namespace warpmat::tile {

/// llvm, nvvm, nvgpu, rocdl and amdgpu, with their translations to LLVM IR.
void register_vendor_dialects(mlir::DialectRegistry& registry);

bool is_pointer(mlir::Type type);

/// MLIR's patterns for the vendor's dialects, and for what is left of the gpu dialect, where these
/// are among the `names` of the ops and dialects in use.
void add_vendor_patterns(const llvm::StringSet<>& names, const Target& target,
                         mlir::LLVMTypeConverter& types, mlir::RewritePatternSet& patterns,
                         mlir::ConversionTarget& legal);

/// Calls of intrinsics become the ops that the nvvm or rocdl dialect has for them.
void raise_to_vendor_ops(mlir::Operation* module, const Target& target);

}  // namespace warpmat::tile
