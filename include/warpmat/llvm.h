#pragma once

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/raw_ostream.h>

#include "warpmat/source.h"

namespace warpmat {

/// A module of the caller's own LLVM, release 22 or older, for `compile`, `find_faults` and `run`.
/// The library keeps its LLVM to itself, so the module crosses as bitcode and stays as it is.
inline Source source_of(const llvm::Module& module) {
  Source source{module.getModuleIdentifier() + ".bc", {}};
  llvm::raw_string_ostream stream(source.contents);
  llvm::WriteBitcodeToFile(module, stream);
  return source;
}

}  // namespace warpmat
