#include "tile/convert/stages.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "support/error.h"

namespace warpmat::tile {

void lower_device_code(mlir::Operation* module, const Options& options) {
  convert_gpu_mma(module);
  convert_contractions(module);
  expand_narrow_floats(module);
  expand_before_tiles(module, options.target);
  place_buffers(module);
  lower_gpu_basics(module, options.target);
  lower_vendor_products(module, options.target);
  lower_tiles(module, options);
  lower_ordinary_ops(module, options.target);
  adapt_to_target(module, options.target);
}

Location place_of(mlir::Location location) {
  const auto place = location->findInstanceOf<mlir::FileLineColLoc>();
  if (!place) return {};
  return {place.getFilename().str(), static_cast<int>(place.getLine()),
          static_cast<int>(place.getColumn())};
}

std::vector<mlir::Operation*> functions_in(mlir::Operation* module) {
  const auto functions = module->getRegion(0).getOps<mlir::FunctionOpInterface>();
  return {functions.begin(), functions.end()};
}

bool is_kernel(mlir::Operation* function) {
  using mlir::LLVM::cconv::CConv;
  if (auto lowered = mlir::dyn_cast<mlir::LLVM::LLVMFuncOp>(function);
      lowered && one_of(lowered.getCConv(), CConv::PTX_Kernel, CConv::AMDGPU_KERNEL))
    return true;
  return function->hasAttr("gpu.kernel") || function->hasAttr("nvvm.kernel") ||
         function->hasAttr("rocdl.kernel");
}

void on_behalf_of(mlir::Operation* op, llvm::function_ref<void()> job) {
  try {
    job();
  } catch (Error& error) {
    if (error.diagnostic.where.line == 0) error.diagnostic.where = place_of(op->getLoc());
    throw;
  }
}

void run_or_throw(mlir::MLIRContext& context, llvm::function_ref<mlir::LogicalResult()> job) {
  std::optional<Diagnostic> first;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic& reported) {
    if (first || reported.getSeverity() != mlir::DiagnosticSeverity::Error) return;
    first = {place_of(reported.getLocation()), reported.str()};
    for (const mlir::Diagnostic& note : reported.getNotes()) {
      first->notes.push_back({place_of(note.getLocation()), note.str()});
    }
  });
  // Some of MLIR's parsers and patterns report an error and carry on.
  if (mlir::failed(job()) || first) {
    throw Error(first.value_or(Diagnostic{.message = "MLIR failed and gave no reason"}));
  }
}

std::vector<mlir::Operation*> ops_in(mlir::Operation* root,
                                     llvm::function_ref<bool(mlir::Operation*)> test) {
  std::vector<mlir::Operation*> found;
  root->walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation* op) {
    if (test(op)) found.push_back(op);
  });
  return found;
}

}  // namespace warpmat::tile
