#include "check/convergence.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include "check/uses.h"

namespace warpmat::check {

void mark_convergent(llvm::Module& module) {
  llvm::SetVector<llvm::Function*> callers;
  const auto only_convergent =
      llvm::AttributeList().addFnAttribute(module.getContext(), llvm::Attribute::Convergent);
  const auto mark = [&](llvm::CallBase& call) {
    call.getAttributes().isEmpty() ? call.setAttributes(only_convergent) : call.setConvergent();
    callers.insert(call.getFunction());
  };
  for (const Use& use : find_uses(module)) {
    if (use.takes_warp) mark(*use.call);
  }
  for (size_t done = 0; done < callers.size();) {
    llvm::Function& caller = *callers[done++];
    caller.setConvergent();
    for (llvm::User* user : caller.users()) {
      if (auto* call = llvm::dyn_cast<llvm::CallBase>(user)) mark(*call);
    }
  }
}

}  // namespace warpmat::check
