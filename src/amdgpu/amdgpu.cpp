#include "amdgpu/amdgpu.h"

#include <dlfcn.h>
#include <link.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include "support/error.h"
#include "support/files.h"
#include "support/temporary_file.h"

namespace warpmat::amdgpu {
namespace {

/// Of the shared library that this code is in, or else of the program.
std::string own_folder() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  llvm::SmallString<128> path;
  // The program itself has no name there.
  std::ignore =
      llvm::sys::fs::real_path(*object->l_name != '\0' ? object->l_name : "/proc/self/exe", path);
  return llvm::sys::path::parent_path(path).str();
}

/// Runs a program from `folders` or the PATH. If it fails, returns the first line of its complaint.
std::optional<std::string> run(llvm::ArrayRef<llvm::StringRef> folders,
                               llvm::ArrayRef<llvm::StringRef> command) {
  auto program = llvm::sys::findProgramByName(command.front(), folders);
  if (!program) program = llvm::sys::findProgramByName(command.front());
  if (!program) {
    fail({}, "AMD code needs the program {}, in {} or on the PATH", command.front().str(),
         folders.back().str());
  }
  const TemporaryFile complaints;
  std::string failure;
  if (llvm::sys::ExecuteAndWait(*program, command, std::nullopt,
                                {std::nullopt, std::nullopt, complaints.path}, 0, 0,
                                &failure) == 0) {
    return std::nullopt;
  }
  const std::string said = read_file(complaints.path);
  llvm::StringRef line = llvm::StringRef(said.empty() ? failure : said).split('\n').first;
  for (const llvm::StringRef prefix : {"ld.lld: ", "error: ", "<unknown>:0:0: "})
    line.consume_front(prefix);
  return line.str();
}

}  // namespace

std::string data_layout() { return llvm::Triple(std::string(triple)).computeDataLayout(); }

void retarget(llvm::Module& module, const Target& target) {
  module.setTargetTriple(llvm::Triple(std::string(triple)));
  module.setDataLayout(data_layout());
  for (llvm::Function& function : module) {
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel ||
        function.getName().starts_with("llvm.nvvm.")) {
      fail({module.getModuleIdentifier()}, "'{}' is for NVIDIA's chips, and {} is AMD's",
           function.getName().str(), target.chip);
    }
    if (function.isDeclaration()) continue;
    // Another chip's features would let the back end choose instructions that this one lacks.
    const bool asks_for_64 =
        function.getFnAttribute("target-features").getValueAsString().contains("+wavefrontsize64");
    const int wave = asks_for_64 && has_wave(target.chip, 64) ? 64 : target.wave;
    function.addFnAttr("target-cpu", name_of(target.chip));
    function.addFnAttr("target-features", formatted("+wavefrontsize{}", wave));
  }
}

std::string generate(const llvm::Module& module, const Target& target, Output output) {
  const TemporaryFile input, code;
  std::string text;
  llvm::raw_string_ostream(text) << module;
  write_file(input.path, text);

  const Location file{module.getModuleIdentifier()};
  const std::string here = own_folder(), programs = here + "/" WARPMAT_LIBRARY_TO_PROGRAMS;
  const bool is_text = output == Output::assembly;
  if (const auto why =
          run({here, programs}, {"warpmat-amdgpu", name_of(target.chip),
                                 is_text ? "text" : "object", input.path, code.path})) {
    fail(file, "LLVM cannot compile this for {}: {}", target.chip, *why);
  }
  if (is_text) return read_file(code.path);

  const TemporaryFile linked;
  if (const auto why = run({WARPMAT_LLVM_TOOLS},
                           {"ld.lld", "-shared", "--no-undefined", code.path, "-o", linked.path})) {
    fail(file, "cannot link the code object: {}", *why);
  }
  return read_file(linked.path);
}

}  // namespace warpmat::amdgpu
