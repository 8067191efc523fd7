#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"
#include "warpmat/kernel.h"
#include "warpmat/source.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace mlir {
class Operation;
}

namespace warpmat::tile {

/// Turns the functions of a module that has no device code into kernels, if it can.
using KernelMaker = std::function<void(mlir::Operation* module)>;

struct Options {
  Target target;
  std::string_view family;  ///< of the instructions that multiply; if empty, the best
  std::string_view triple;
  std::string data_layout;
  /// Whether tile loads and stores leave the marks that the checker reads and removes.
  bool mark_accesses = false;
  /// Whether the IR says from which line each instruction comes, which takes time.
  bool with_lines = false;
  bool leaks = false;  ///< as in `CompileOptions`
  KernelMaker make_kernels;
};

struct Translation {
  std::unique_ptr<llvm::Module> module;
  std::vector<Kernel> kernels;
};

/// The device code in a file of MLIR, as verified LLVM IR.
Translation translate(const Source& source, const Options& options, llvm::LLVMContext& context);

/// The same code as MLIR, in the llvm dialect and the vendor's.
std::string lowered_text(const Source& source, const Options& options);

}  // namespace warpmat::tile
