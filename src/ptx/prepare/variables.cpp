// A front end that has not optimised keeps its variables in memory. ptxas would put some in
// registers, but by then nothing says where the pointers among them point.
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "ptx/prepare/expand.h"

namespace warpmat::ptx {

using namespace llvm;

void promote_variables(Function& function) {
  const auto is_promotable = [](const Instruction& instruction) {
    const auto* alloca = dyn_cast<AllocaInst>(&instruction);
    return alloca != nullptr && isAllocaPromotable(alloca);
  };
  // Optimised IR has no such variable, and so does not pay for the pass.
  const BasicBlock& entry = function.getEntryBlock();
  if (function.hasOptNone() || none_of(entry, is_promotable)) return;
  // The pass may visit each block for each variable.
  constexpr int64_t most_visits = 1 << 22;
  if (count_if(entry, IsaPred<AllocaInst>) * function.getMaxBlockNumber() > most_visits) return;

  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return AssumptionAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  SROAPass(SROAOptions::PreserveCFG).run(function, analyses);
}

}  // namespace warpmat::ptx
