#include "tile/translate.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/BuryPointer.h>
#include <mlir/Dialect/LLVMIR/Transforms/Passes.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Target/LLVMIR/Export.h>

#include "support/error.h"
#include "tile/contexts.h"
#include "tile/convert/stages.h"
#include "tile/tidy.h"

namespace warpmat::tile {
namespace {

/// The device code of a file, in the llvm dialect and the vendor's.
struct Lowered {
  Lowered(const Source& source, const Options& options) : lease(source) {
    const mlir::OwningOpRef<mlir::Operation*> device =
        read_device_code(source, context, options.make_kernels);
    kernels = kernels_in(*device);
    lower_device_code(*device, options);

    module = mlir::ModuleOp::create(device.get()->getLoc());
    module->getBodyRegion().takeBody(device.get()->getRegion(0));
    (*module)->setAttr("llvm.target_triple", mlir::StringAttr::get(&context, options.triple));
    (*module)->setAttr("llvm.data_layout", mlir::StringAttr::get(&context, options.data_layout));
  }

  ContextLease lease;
  mlir::MLIRContext& context = lease.context();
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<Kernel> kernels;
};

}  // namespace

Translation translate(const Source& source, const Options& options, llvm::LLVMContext& context) {
  auto lowered = std::make_unique<Lowered>(source, options);
  if (options.with_lines) {
    mlir::PassManager passes(&lowered->context);
    passes.addPass(mlir::LLVM::createDIScopeForLLVMFuncOpPass());
    run_or_throw(lowered->context, [&] { return passes.run(*lowered->module); });
  }
  std::unique_ptr<llvm::Module> module;
  run_or_throw(lowered->context, [&] {
    module = mlir::translateModuleToLLVMIR(*lowered->module, context, source.name,
                                           /*disableVerification=*/true);
    return mlir::success(module != nullptr);
  });
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyModule(*module, &stream)) {
    fail({source.name}, "this lowers to invalid LLVM IR: {}", llvm::StringRef(faults).trim().str());
  }
  tidy(*module);
  Translation translation{std::move(module), std::move(lowered->kernels)};
  if (options.leaks) llvm::BuryPointer(std::move(lowered));
  return translation;
}

std::string lowered_text(const Source& source, const Options& options) {
  Lowered lowered(source, options);
  leave_tile_dialect(*lowered.module, options.target);
  std::string text;
  llvm::raw_string_ostream stream(text);
  lowered.module->print(stream);
  return text;
}

}  // namespace warpmat::tile
