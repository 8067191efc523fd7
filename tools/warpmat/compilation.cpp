#include "compilation.h"

#include <array>
#include <cstdio>

#include "support/error.h"
#include "support/files.h"
#include "support/heap.h"

namespace warpmat::tools {
namespace {

std::string summary_of(const Product& product) {
  std::string text;
  for (const Variant& variant : product.variants) {
    const KernelLaunch& first = variant.launches.front();
    const std::optional<long> blocks = product.known_blocks(first);
    text += formatted("{}: {}{}; {}blocks of {} threads, with {} bytes of shared memory\n",
                      first.kernel, variant.schedule,
                      variant.conditions.empty() ? "" : " for aligned arguments",
                      blocks ? formatted("{} ", *blocks) : "", first.threads, first.shared_bytes);
    if (!variant.reason.empty()) text += formatted("note: staged, since {}\n", variant.reason);
  }
  return text;
}

}  // namespace

void declare_source(Command& command, std::string& file) {
  command.required("FILE", file, "A .mlir, .ll or .bc file, or - for standard input");
}

void Compilation::declare(Command& command) {
  command.required("-t,--target", options_.target, "The chip, such as sm_90a or gfx942");
  command.option("--ptx", options_.ptx, "The PTX version; by default the lowest that serves");
  command.option("--family", options_.family,
                 "The instructions that multiply tiles, such as wmma; by default the best");
  command.choice("--wave", wave_, {"32", "64"}, "The lanes of a wave, on AMD chips that have both");
  command.option("--schedule", options_.schedule,
                 "For a whole product, any of: staged, wgmma or tcgen05, tile=MxN[xK], warps=MxN, "
                 "stages=N, split=N, cluster=N, processors=N");
  command.flag("--tf32", options_.tf32,
               "Let a whole product of f32 use tf32, which is less precise");
}

CompileOptions Compilation::options() const {
  CompileOptions options = options_;
  options.wave = wave_.empty() ? 0 : std::stoi(wave_);
  return options;
}

void Emission::declare(Command& command, std::vector<std::string> stages) {
  stages.insert(stages.end(), stage_names.begin() + 1, stage_names.end());
  command.choice("--emit", stage, stages, "Where to stop; by default at the chip's assembly");
  command.option("-o,--output", output, "The file to write; by default standard output");
  command.option("--launch", launch, "A file for JSON that says how to launch the kernels");
}

void Emission::write(const Source& source, CompileOptions options) const {
  if (launch == "-" && output == "-") refuse("--launch and --output name the same file");
  for (const std::string& path : {output, launch}) refuse_to_overwrite(source.name, path);
  prefer_huge_pages();
  options.leaks = true;
  options.emit = value_of(stage_named(stage));
  const Compiled compiled = value_of(compile(source, options));
  const std::string json = launch.empty() ? "" : launch_json(compiled);
  const std::array<OutputFile, 2> files{{{output, compiled.code}, {launch, json}}};
  write_files(std::span(files).first(launch.empty() ? 1 : 2));
  for (const Product& product : compiled.products) std::fputs(summary_of(product).c_str(), stderr);
}

}  // namespace warpmat::tools
