#include "driver/compile_input.h"

#include <algorithm>

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/DCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>

#include "amdgpu/amdgpu.h"
#include "catalog/query.h"
#include "check/convergence.h"
#include "driver/llvm_input.h"
#include "ptx/translate.h"
#include "support/error.h"

namespace warpmat::driver {
namespace {

/// Folds the descriptors and arrays in which the lowering passes memrefs and tiles. The assembler
/// does the rest of the optimising, and does it whatever is done here.
void clean_up(llvm::Module& module) {
  llvm::FunctionAnalysisManager analyses;
  analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return llvm::AssumptionAnalysis(); });
  analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
  analyses.registerPass([] { return llvm::TargetIRAnalysis(); });
  analyses.registerPass([] { return llvm::TargetLibraryAnalysis(); });
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    llvm::EarlyCSEPass().run(function, analyses);
    llvm::DCEPass().run(function, analyses);
  }
}

Parameter parameter_of(const llvm::Argument& argument) {
  const llvm::Type* type = argument.getType();
  if (type->isPointerTy() && !argument.hasByValAttr()) return {.kind = Parameter::Kind::pointer};
  if (type->isIntegerTy()) return {.type = formatted("b{}", type->getIntegerBitWidth())};
  if (type->isBFloatTy()) return {.type = "bf16"};
  if (type->isFloatingPointTy()) return {.type = formatted("f{}", type->getScalarSizeInBits())};
  std::string text;
  llvm::raw_string_ostream(text) << *(argument.hasByValAttr() ? argument.getParamByValType()
                                                              : type);
  return {.type = text};
}

std::vector<Kernel> kernels_in(const llvm::Module& module) {
  std::vector<Kernel> kernels;
  for (const llvm::Function& function : module) {
    if (function.isDeclaration() || !function.hasKernelCallingConv()) continue;
    Kernel& kernel = kernels.emplace_back(function.getName().str());
    llvm::transform(function.args(), std::back_inserter(kernel.parameters), parameter_of);
  }
  return kernels;
}

/// The target that `options` name. Refuses a family that it does not have.
Target target_of(const CompileOptions& options) {
  const Target target = parse_target(options.target, options.ptx, options.wave);
  if (options.family.empty()) return target;
  std::vector<std::string> families;
  for (const catalog::Form* form : catalog::best_first(catalog::select({.target = target}))) {
    if (form->meaning == catalog::Meaning::matmul_add && form->shape.blocks == 1 &&
        !llvm::is_contained(families, form->family)) {
      families.emplace_back(form->family);
    }
  }
  if (!llvm::is_contained(families, options.family)) {
    refuse("{} multiplies tiles with the family {}, not '{}'", target.chip, listed(families, "or"),
           options.family);
  }
  return target;
}

}  // namespace

bool is_mlir(const Source& source) {
  const std::string name = lower_case(source.name);
  if (name.ends_with(".mlir")) return true;
  if (name.ends_with(".ll") || name.ends_with(".bc")) return false;
  // A pipe has no extension.
  return llvm::any_of(
      std::array{"gpu.module", "gpu.launch", "func.func", "llvm.func"},
      [&](const char* op) { return source.contents.find(op) != std::string::npos; });
}

tile::Options lowering_options(const Target& target, const CompileOptions& options) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  return {target, options.family, is_nvidia ? ptx::triple : amdgpu::triple,
          is_nvidia ? std::string(ptx::data_layout()) : amdgpu::data_layout()};
}

Input::Input(const Source& source, const CompileOptions& options, Lines lines)
    : target(target_of(options)) {
  if (lower_case(source.name).ends_with(".ptx"))
    refuse("{} is PTX already; give .mlir, .ll or .bc", source.name);
  const bool is_lowered = is_mlir(source);
  if (is_lowered) {
    tile::Options lowering = lowering_options(target, options);
    lowering.mark_accesses = true;
    lowering.with_lines = lines == Lines::keep;
    tile::Translation translation = tile::translate(source, lowering, context);
    module = std::move(translation.module);
    kernels = std::move(translation.kernels);
  } else {
    module = read_llvm(source, context, target);
    kernels = kernels_in(*module);
  }
  if (vendor_of(target.chip) == Vendor::amd) amdgpu::retarget(*module, target);
  check::mark_convergent(*module);
  if (is_lowered) clean_up(*module);
}

}  // namespace warpmat::driver
