#pragma once

#include <memory>

#include "target/target.h"
#include "warpmat/source.h"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace warpmat::driver {

struct ReadOptions {
  bool short_pointers = false;
  /// Whether the module's own triple, if it has one, must be that of the target already.
  bool checks_triple = false;
};

/// Parses and verifies LLVM IR, as text or bitcode. The target replaces the module's own triple and
/// data layout. After an `Error` nothing else that lives in `context` may be used.
std::unique_ptr<llvm::Module> read_llvm(const Source& source, llvm::LLVMContext& context,
                                        const Target& target, const ReadOptions& options = {});

}  // namespace warpmat::driver
