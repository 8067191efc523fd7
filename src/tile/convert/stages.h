#pragma once

#include <vector>

#include <mlir/IR/Operation.h>
#include <mlir/IR/OwningOpRef.h>

#include "support/few.h"
#include "target/space.h"
#include "tile/translate.h"
#include "warpmat/diagnostic.h"

namespace mlir {
class LLVMTypeConverter;
}

// The way from a file of MLIR to the llvm dialect, in order. Each stage throws an `Error` for what
// it cannot do, and leaves the IR unusable if so. `module` is any op that holds functions.
namespace warpmat::tile {

/// The dialects that an input may use. None is loaded until it is met.
void register_dialects(mlir::DialectRegistry& registry);

/// One gpu.module with the device code of the whole file.
mlir::OwningOpRef<mlir::Operation*> read_device_code(const Source& source,
                                                     mlir::MLIRContext& context,
                                                     const KernelMaker& make_kernels = {});
std::vector<Kernel> kernels_in(mlir::Operation* module);
Parameter parameter_of(mlir::Type type);

/// gpu.subgroup_mma_* become ops of the tile dialect.
void convert_gpu_mma(mlir::Operation* module);
/// So do products of matrices in vector.contract, with the ops that feed and store them.
void convert_contractions(mlir::Operation* module);

/// arith.extf and arith.truncf of floats below 16 bits become integer arithmetic.
void expand_narrow_floats(mlir::Operation* module);
/// Affine ops and the gpu dialect's reductions become simpler ops.
void expand_before_tiles(mlir::Operation* module, const Target& target);
/// Workgroup memory becomes aligned globals, and private memory allocas.
void place_buffers(mlir::Operation* module);
/// Functions, indices and barriers of the gpu dialect.
void lower_gpu_basics(mlir::Operation* module, const Target& target);
/// nvgpu.mma.sync, of which MLIR lowers only some types. The products of amdgpu are only checked.
void lower_vendor_products(mlir::Operation* module, const Target& target);
void lower_tiles(mlir::Operation* module, const Options& options);
/// The ops of scf, as a part of the next stage.
void lower_to_branches(mlir::Operation* module);
/// Every other op, by MLIR's own patterns.
void lower_ordinary_ops(mlir::Operation* module, const Target& target);
/// Kernels get the target's calling convention and their block size in its terms, and allocas the
/// address space of its stack.
void adapt_to_target(mlir::Operation* module, const Target& target);

/// All of the above, from `convert_gpu_mma` on.
void lower_device_code(mlir::Operation* module, const Options& options);

/// Lets MLIR's translation to LLVM IR take the ops that tiles are lowered to.
void register_tile_translation(mlir::DialectRegistry& registry);
/// For tools that do not know those, makes them the vendor's ops or the llvm dialect's.
void leave_tile_dialect(mlir::Operation* module, const Target& target);

// What the stages share.

/// Shared buffers are given the alignment of the widest access, in bytes, and the buffers that a
/// kernel is passed are taken to have it.
inline constexpr int buffer_alignment = 16;

Location place_of(mlir::Location location);
std::vector<mlir::Operation*> functions_in(mlir::Operation* module);
bool is_kernel(mlir::Operation* function);
/// Where a memref with this memory space lies. Private memory is `Space::local`.
Space space_of(mlir::Attribute memory_space);
/// Teaches a converter the target's address spaces.
void add_address_spaces(mlir::LLVMTypeConverter& converter, const Target& target);

/// Runs `job`, and blames `op` for an error that has no place.
void on_behalf_of(mlir::Operation* op, llvm::function_ref<void()> job);
/// Runs a job of MLIR's. If it fails, throws the first error that it reported.
void run_or_throw(mlir::MLIRContext& context, llvm::function_ref<mlir::LogicalResult()> job);

/// The ops under `root` that pass a test, each before those inside it. Unlike the callback of a
/// walk, a loop over these may throw.
std::vector<mlir::Operation*> ops_in(mlir::Operation* root,
                                     llvm::function_ref<bool(mlir::Operation*)> test);

template <class... Ops>
std::vector<mlir::Operation*> ops_in(mlir::Operation* root) {
  return ops_in(root, [](mlir::Operation* op) { return mlir::isa<Ops...>(op); });
}

}  // namespace warpmat::tile
