#pragma once

namespace llvm {
class Module;
}

namespace warpmat::check {

/// Marks each call that reaches a matrix instruction as convergent. LLVM does not do so for all of
/// them, and its passes would then move them under branches that only some lanes take.
void mark_convergent(llvm::Module& module);

}  // namespace warpmat::check
