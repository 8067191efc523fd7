#include "driver/cuda_toolkit.h"

#include <filesystem>

#include <llvm/ADT/StringSet.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Program.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ptx/translate.h"
#include "support/error.h"
#include "support/files.h"
#include "support/programs.h"

namespace warpmat::driver {
namespace {

namespace fs = std::filesystem;

/// The folder that the user has named, which is then the only one to look in.
std::optional<fs::path> named_home() {
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* home = std::getenv(variable); home != nullptr && *home != '\0') return home;
  }
  return std::nullopt;
}

/// The file that has one of these names within a toolkit. `purpose` begins the error.
std::string find_in_toolkit(std::initializer_list<std::string_view> names, const Location& where,
                            std::string_view purpose) {
  std::error_code absent;
  std::vector<fs::path> homes{named_home().value_or("/usr/local/cuda")};
  if (const auto ptxas = llvm::sys::findProgramByName("ptxas"); ptxas && !named_home())
    homes.insert(homes.begin(), fs::canonical(*ptxas, absent).parent_path().parent_path());
  for (const fs::path& home : homes) {
    for (const std::string_view name : names) {
      if (fs::is_regular_file(home / name, absent)) return home / name;
    }
  }
  fail(where, "{}, and there is no {}; set CUDA_HOME to a CUDA toolkit", purpose,
       (homes[0] / *names.begin()).string());
}

std::unique_ptr<llvm::Module> open_libdevice(const llvm::Function& wanted) {
  const llvm::Module& user = *wanted.getParent();
  // The second is where Debian's and Ubuntu's packages have it.
  const std::string path = find_in_toolkit(
      {"nvvm/libdevice/libdevice.10.bc", "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc"},
      {user.getModuleIdentifier()},
      formatted("{} is in NVIDIA's libdevice", wanted.getName().str()));
  auto library = llvm::getOwningLazyBitcodeModule(
      llvm::MemoryBuffer::getMemBufferCopy(read_file(path), path), user.getContext());
  if (!library) fail({path}, "cannot read the bitcode: {}", toString(library.takeError()));
  (*library)->setTargetTriple(user.getTargetTriple());
  (*library)->setDataLayout(user.getDataLayout());
  return std::move(*library);
}

/// Inlines the functions that ask for it, and erases those that are then unused.
void inline_all(std::span<llvm::Function* const> functions) {
  for (llvm::Function* function : functions) {
    if (!function->hasFnAttribute(llvm::Attribute::AlwaysInline)) continue;
    for (llvm::User* user : llvm::to_vector(function->users())) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      llvm::InlineFunctionInfo changes;
      if (call != nullptr && call->getCalledFunction() == function)
        llvm::InlineFunction(*call, changes);
    }
    if (function->use_empty()) function->eraseFromParent();
  }
}

void link_libdevice(llvm::Module& module) {
  const auto wanted = llvm::find_if(module, [](const llvm::Function& function) {
    return function.isDeclaration() && !function.use_empty() &&
           function.getName().starts_with("__nv_");
  });
  if (wanted == module.end()) return;
  std::unique_ptr<llvm::Module> library = open_libdevice(*wanted);
  for (const llvm::Function& declared : module) {
    const llvm::Function* own = library->getFunction(declared.getName());
    if (own != nullptr && !own->isDeclaration() && declared.isDeclaration() &&
        own->getFunctionType() != declared.getFunctionType()) {
      std::string type;
      llvm::raw_string_ostream(type) << *own->getFunctionType();
      fail({module.getModuleIdentifier()}, "libdevice's {} has the type {}", own->getName().str(),
           type);
    }
  }

  std::vector<llvm::Function*> added;
  const auto internalise = [&](llvm::Module& linked, const llvm::StringSet<>& names) {
    for (llvm::GlobalObject& global : linked.global_objects()) {
      if (global.isDeclaration() || !names.contains(global.getName())) continue;
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
      if (auto* function = llvm::dyn_cast<llvm::Function>(&global)) added.push_back(function);
    }
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded,
                                internalise)) {
    fail({module.getModuleIdentifier()}, "libdevice cannot be linked into this module");
  }
  inline_all(added);
}

}  // namespace

std::string to_ptx(llvm::Module& module, ptx::Options options) {
  link_libdevice(module);
  // Without these answers, which are nvcc's, libdevice would approximate sqrtf.
  options.reflections = {{"__CUDA_PREC_SQRT", 1}, {"__CUDA_PREC_DIV", 1}};
  return ptx::translate(module, options);
}

std::string to_cubin(std::string_view ptx, Chip chip, const std::string& file) {
  // A ptxas on PATH need not be in a toolkit.
  const auto on_path = llvm::sys::findProgramByName("ptxas");
  const std::string ptxas =
      on_path && !named_home()
          ? *on_path
          : find_in_toolkit({"bin/ptxas"}, {}, "a cubin is made by NVIDIA's ptxas");
  const TemporaryFile input("ptx"), output("cubin");
  write_file(input.path, ptx);
  // ptxas spends from a tenth to a quarter of its time on page faults and in malloc.
  constexpr std::string_view quick_heap =
      "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000:"
      "glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.tcache_count=1000";
  const std::optional<std::string> report =
      complaint_of({ptxas, formatted("-arch={}", chip), input.path, "-o", output.path}, quick_heap);
  if (!report) return read_file(output.path);

  constexpr size_t most_lines = 8;
  Diagnostic why{{file}, formatted("{} failed; --emit ptx shows what it was given", ptxas)};
  for (llvm::StringRef line : split(*report, '\n')) {
    line.consume_front("ptxas " + input.path + ", ");
    if (!line.empty() && why.notes.size() < most_lines)
      why.notes.push_back({.message = line.str()});
  }
  throw Error(std::move(why));
}

}  // namespace warpmat::driver
