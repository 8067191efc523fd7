#include "driver/llvm_input.h"

#include <llvm/AsmParser/LLParser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/SourceMgr.h>

#include "driver/crash_guard.h"
#include "ptx/translate.h"
#include "support/error.h"

namespace warpmat::driver {
namespace {

using Outcome = Result<std::unique_ptr<llvm::Module>>;

Diagnostic syntax_error(const Source& source, const llvm::SMDiagnostic& report) {
  llvm::StringRef message = report.getMessage();
  Diagnostic why{.message = message.str()};
  if (message.consume_front("unknown intrinsic '"))
    why = ptx::explain_unknown_intrinsic(message.rtrim('\''));
  why.where = {source.name, std::max(report.getLineNo(), 0), report.getColumnNo() + 1};
  return why;
}

Outcome parse(const Source& source, llvm::LLVMContext& context, std::optional<std::string> layout) {
  const auto choose_layout = [&](llvm::StringRef, llvm::StringRef) { return layout; };
  const llvm::MemoryBufferRef buffer(source.contents, source.name);
  if (llvm::isBitcode(buffer.getBuffer().bytes_begin(), buffer.getBuffer().bytes_end()) ||
      source.name.ends_with(".bc")) {
    auto module = llvm::parseBitcodeFile(buffer, context, llvm::ParserCallbacks(choose_layout));
    if (module) return std::move(*module);
    return Diagnostic{{source.name}, "cannot read the bitcode: " + toString(module.takeError())};
  }
  auto module = std::make_unique<llvm::Module>(source.name, context);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(buffer), {});
  llvm::SMDiagnostic report;
  llvm::LLParser parser(source.contents, sources, report, module.get(), nullptr, context);
  if (parser.Run(/*UpgradeDebugInfo=*/false, choose_layout)) return syntax_error(source, report);
  return module;
}

/// Debug information that is broken or of another age is dropped, as llc drops it.
std::optional<Diagnostic> verify(llvm::Module& module) {
  std::string report;
  llvm::raw_string_ostream stream(report);
  bool has_broken_debug_info = false;
  if (!llvm::verifyModule(module, &stream, &has_broken_debug_info)) {
    const bool is_current =
        llvm::getDebugMetadataVersionFromModule(module) == llvm::DEBUG_METADATA_VERSION;
    if (has_broken_debug_info || (!is_current && !module.debug_compile_units().empty()))
      llvm::StripDebugInfo(module);
    return std::nullopt;
  }
  constexpr size_t most_lines = 4, longest_line = 300;
  Diagnostic why{{module.getModuleIdentifier()}, "invalid IR"};
  for (const std::string_view line : split(report, '\n')) {
    if (why.notes.size() < most_lines)
      why.notes.push_back({.message = llvm::StringRef(line).trim().take_front(longest_line).str()});
  }
  if (!why.notes.empty()) {
    why.message += ": " + why.notes.front().message;
    why.notes.erase(why.notes.begin());
  }
  return why;
}

}  // namespace

std::unique_ptr<llvm::Module> read_llvm(const Source& source, llvm::LLVMContext& context,
                                        const Target& target, const ReadOptions& options) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  std::optional<std::string> layout;
  if (is_nvidia) layout = ptx::data_layout(options.short_pointers);

  std::optional<Outcome> outcome;
  const std::optional<std::string> crash = crash_of([&] {
    Outcome parsed = parse(source, context, layout);
    if (parsed) {
      llvm::Module& module = **parsed;
      const llvm::Triple own = module.getTargetTriple();
      if (is_nvidia) module.setTargetTriple(llvm::Triple(std::string(ptx::triple)));
      if (options.checks_triple && !own.empty() && own.getArch() != llvm::Triple::nvptx64) {
        parsed = Diagnostic{
            {source.name},
            formatted(
                "the module is for {}, and only nvptx64 is supported; -mtriple={} overrides it",
                own.str(), ptx::triple)};
      } else if (std::optional<Diagnostic> why = verify(module)) {
        parsed = std::move(*why);
      }
    }
    outcome = std::move(parsed);
  });
  if (crash) {
    // What the context holds may be half made, so it is left where it is rather than destroyed.
    new (&context) llvm::LLVMContext;
    fail({source.name}, "LLVM cannot read this file: {}", *crash);
  }
  return value_of(std::move(*outcome));
}

}  // namespace warpmat::driver
