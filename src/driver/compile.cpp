#include "warpmat/compile.h"

#include <llvm/Support/BuryPointer.h>

#include "amdgpu/amdgpu.h"
#include "driver/compile_input.h"
#include "driver/cuda_toolkit.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat {
namespace {

using driver::Lines;

void refuse_impossible_stage(const Source& source, const CompileOptions& options) {
  const Chip chip = parse_chip(options.target);
  const bool is_nvidia = vendor_of(chip) == Vendor::nvidia;
  if (is_nvidia ? one_of(options.emit, Emit::rocdl, Emit::amdgcn, Emit::hsaco)
                : one_of(options.emit, Emit::nvvm, Emit::ptx, Emit::cubin)) {
    refuse("for {}, --emit is {}", chip,
           is_nvidia ? "nvvm, llvm, ptx or cubin" : "rocdl, llvm, amdgcn or hsaco");
  }
  if (one_of(options.emit, Emit::nvvm, Emit::rocdl) &&
      driver::language_of(source) != driver::Language::mlir) {
    refuse("{} is LLVM IR, which is past the stage that --emit asks for", source.name);
  }
}

std::string generate(driver::Input& input, const Source& source, const CompileOptions& options) {
  if (one_of(options.emit, Emit::nvvm, Emit::rocdl)) {
    return tile::lowered_text(source, input.lowering_options(options));
  }
  if (options.emit == Emit::llvm) {
    std::string text;
    llvm::raw_string_ostream(text) << *input.module;
    return text;
  }
  if (vendor_of(input.target.chip) == Vendor::nvidia) {
    std::string text = driver::to_ptx(
        *input.module, {.target = input.target,
                        .contraction = options.fuses ? ptx::Contraction::everywhere
                                                     : ptx::Contraction::where_flagged,
                        .short_pointers = options.short_pointers &&
                                          driver::language_of(source) != driver::Language::mlir});
    if (options.emit == Emit::cubin) return driver::to_cubin(text, input.target.chip, source.name);
    return text;
  }
  return amdgpu::generate(
      *input.module, input.target,
      options.emit == Emit::hsaco ? amdgpu::Output::code_object : amdgpu::Output::assembly);
}

Result<Compiled> compile_once(const Source& source, const CompileOptions& options, Lines lines) {
  return attempt([&] {
    refuse_impossible_stage(source, options);
    auto input = std::make_unique<driver::Input>(source, options, lines);
    input->require_no_errors();
    Compiled compiled{generate(*input, source, options), std::move(input->kernels),
                      std::move(input->products)};
    if (options.leaks) llvm::BuryPointer(std::move(input));
    return compiled;
  });
}

}  // namespace

Result<Emit> stage_named(std::string_view name) {
  return attempt([&] {
    const auto* found = std::ranges::find(stage_names, lower_case(name));
    if (found == stage_names.end()) {
      refuse("a stage is one of {}, not '{}'", fmt::join(std::span(stage_names).subspan(1), ", "),
             name);
    }
    return static_cast<Emit>(found - stage_names.begin());
  });
}

Result<Compiled> compile(const Source& source, const CompileOptions& options) {
  Result<Compiled> compiled = compile_once(source, options, Lines::drop);
  if (compiled || compiled.error().blame == Diagnostic::Blame::request ||
      compiled.error().where.line > 0 || driver::language_of(source) != driver::Language::mlir) {
    return compiled;
  }
  // The fault was found in LLVM IR. Only now is it worth knowing which lines that came from.
  Result<Compiled> placed = compile_once(source, options, Lines::keep);
  return placed ? std::move(compiled) : std::move(placed);
}

}  // namespace warpmat
