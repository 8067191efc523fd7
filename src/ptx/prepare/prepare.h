#pragma once

#include "ptx/translate.h"

namespace warpmat::ptx {

/// Rewrites what the translator does not take into IR that it does. Most functions hold none of it.
void prepare(llvm::Module& module, const Options& options);

}  // namespace warpmat::ptx
