#include "amdgpu/amdgpu.h"

#include <dlfcn.h>
#include <link.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include "support/error.h"
#include "support/files.h"
#include "support/programs.h"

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

std::string back_end() {
  const std::string here = own_folder(), programs = here + "/" WARPMAT_LIBRARY_TO_PROGRAMS;
  auto found = llvm::sys::findProgramByName("warpmat-amdgpu", {here, programs});
  if (!found) found = llvm::sys::findProgramByName("warpmat-amdgpu");
  if (!found) fail({}, "AMD code needs the program warpmat-amdgpu, in {} or on the PATH", programs);
  return *found;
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

  const std::string_view kind = output == Output::assembly ? "text" : "object";
  const std::optional<std::string> said =
      complaint_of({back_end(), name_of(target.chip), kind, input.path, code.path});
  if (!said) return read_file(code.path);
  llvm::StringRef why = llvm::StringRef(*said).split('\n').first;
  const bool is_from_linker = why.consume_front("ld.lld: ");
  for (const llvm::StringRef prefix : {"error: ", "<unknown>:0:0: "}) why.consume_front(prefix);
  const Location file{module.getModuleIdentifier()};
  if (is_from_linker) fail(file, "cannot link the code object: {}", why.str());
  fail(file, "LLVM cannot compile this for {}: {}", target.chip, why.str());
}

}  // namespace warpmat::amdgpu
