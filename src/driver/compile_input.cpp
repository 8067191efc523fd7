#include "driver/compile_input.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "amdgpu/amdgpu.h"
#include "catalog/query.h"
#include "check/check.h"
#include "check/convergence.h"
#include "driver/crash_guard.h"
#include "driver/llvm_input.h"
#include "matmul/matmul.h"
#include "ptx/translate.h"
#include "support/error.h"

namespace warpmat::driver {
namespace {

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

Language language_of(const Source& source) {
  const std::string name = lower_case(source.name);
  if (name.ends_with(".ptx")) return Language::ptx;
  if (name.ends_with(".mlir")) return Language::mlir;
  if (name.ends_with(".ll") || name.ends_with(".bc")) return Language::llvm_ir;
  // A pipe has no extension.
  const llvm::StringRef text = source.contents;
  const auto gives_version = [](llvm::StringRef line) {
    return line.ltrim().starts_with(".version");
  };
  if (llvm::any_of(llvm::split(text, '\n'), gives_version)) return Language::ptx;
  const bool has_ops =
      llvm::any_of(std::array{"gpu.module", "gpu.launch", "func.func", "llvm.func"},
                   [&](const char* op) { return text.contains(op); });
  return has_ops ? Language::mlir : Language::llvm_ir;
}

tile::Options Input::lowering_options(const CompileOptions& options) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  return {.target = target,
          .family = options.family,
          .triple = is_nvidia ? ptx::triple : amdgpu::triple,
          .data_layout = is_nvidia ? std::string(ptx::data_layout()) : amdgpu::data_layout(),
          .make_kernels = [this, &options](mlir::Operation* functions) {
            products = matmul::make_kernels(
                functions, {target, options.family, options.schedule, options.tf32});
          }};
}

Input::Input(const Source& source, const CompileOptions& options, Lines lines)
    : target(target_of(options)) {
  const Language language = language_of(source);
  if (language == Language::ptx) refuse("{} is PTX already; give .mlir, .ll or .bc", source.name);
  if (language == Language::mlir) {
    tile::Options lowering = lowering_options(options);
    lowering.mark_accesses = true;
    lowering.leaks = options.leaks;
    lowering.with_lines = lines == Lines::keep;
    tile::Translation translation;
    if (const auto crash =
            crash_of([&] { translation = tile::translate(source, lowering, context); })) {
      new (&context) llvm::LLVMContext;  // what it held may be half made
      fail({source.name}, "MLIR cannot read or lower this file: {}", *crash);
    }
    module = std::move(translation.module);
    kernels = std::move(translation.kernels);
  } else {
    module = read_llvm(source, context, target, {.short_pointers = options.short_pointers});
    kernels = kernels_in(*module);
  }
  if (products.empty() && (options.tf32 || !options.schedule.empty())) {
    refuse("{} is for linalg.matmul and linalg.batch_matmul, and {} has kernels of its own",
           options.tf32 ? "--tf32" : "--schedule", source.name);
  }
  if (vendor_of(target.chip) == Vendor::amd) amdgpu::retarget(*module, target);
  check::mark_convergent(*module);
}

void Input::require_no_errors() {
  const Findings findings = check::inspect(*module, target, /*with_warnings=*/false);
  if (!findings.errors.empty()) throw Error(findings.errors.front());
  check::remove_marks(*module);
}

}  // namespace warpmat::driver
