#pragma once

#include <memory>
#include <vector>

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "tile/translate.h"
#include "warpmat/compile.h"

namespace warpmat::driver {

enum class Language : uint8_t { mlir, llvm_ir, ptx };

Language language_of(const Source& source);

/// Whether the IR that is made of MLIR says from which lines it comes. That takes time.
enum class Lines : uint8_t { drop, keep };

/// A file of any language as LLVM IR, in which every matrix instruction is convergent.
struct Input {
  Input(const Source& source, const CompileOptions& options, Lines lines);

  /// Throws the checker's first error, or else leaves the module ready for a back end.
  void require_no_errors();

  /// Lowering with these fills `products`.
  tile::Options lowering_options(const CompileOptions& options);

  Target target;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  std::vector<Kernel> kernels;
  std::vector<Product> products;
};

}  // namespace warpmat::driver
