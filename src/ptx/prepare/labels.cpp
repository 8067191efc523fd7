// The addresses of blocks, as numbers for a switch.

#include "ptx/prepare/expand.h"

namespace warpmat::ptx {

using namespace llvm;

void number_labels(Function& function) {
  Builder b(function.getContext());
  DenseMap<const BasicBlock*, ConstantInt*> numbers;
  for (BasicBlock& block : function) {
    BlockAddress* address = BlockAddress::lookup(&block);
    if (address == nullptr) continue;
    ConstantInt* number = b.getInt64(numbers.size() + 1);
    numbers[&block] = number;
    address->replaceAllUsesWith(ConstantExpr::getIntToPtr(number, address->getType()));
    address->destroyConstant();
  }
  for (BasicBlock& block : function) {
    auto* jump = dyn_cast<IndirectBrInst>(block.getTerminator());
    if (jump == nullptr) continue;
    b.SetInsertPoint(jump);
    if (jump->getNumDestinations() == 0) {
      b.CreateUnreachable();
    } else {
      // Each edge stays, since phis count them. One that cannot be taken gets a number of its own.
      SwitchInst* table = b.CreateSwitch(b.CreatePtrToInt(jump->getAddress(), b.getInt64Ty()),
                                         jump->getDestination(0));
      SmallPtrSet<BasicBlock*, 8> seen{jump->getDestination(0)};
      for (BasicBlock* to : drop_begin(jump->successors())) {
        ConstantInt* number = seen.insert(to).second ? numbers.lookup(to) : nullptr;
        table->addCase(number != nullptr ? number : b.getInt64(~uint64_t{table->getNumCases()}),
                       to);
      }
    }
    jump->eraseFromParent();
  }
}

}  // namespace warpmat::ptx
