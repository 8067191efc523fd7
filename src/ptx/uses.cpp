#include "ptx/uses.h"

#include <llvm/ADT/SmallBitVector.h>
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/Instructions.h>

namespace warpmat::ptx {
namespace {

using namespace llvm;

bool passes_on(const User& user, Reach reach) {
  if (const auto* gep = dyn_cast<GetElementPtrInst>(&user)) {
    return gep->getType()->isPointerTy() &&
           (reach != Reach::constant_offsets || gep->hasAllConstantIndices());
  }
  if (const auto* cast = dyn_cast<AddrSpaceCastInst>(&user))
    return cast->getDestAddressSpace() == 101;
  return reach == Reach::any_path && isa<PHINode, SelectInst>(user);
}

/// Whether `later` runs at most once each time that `earlier` does.
bool follows_once(const BasicBlock* earlier, const BasicBlock* later) {
  constexpr int most_steps = 16;
  for (int step = 0; step < most_steps && later != nullptr; ++step) {
    if (later == earlier) return true;
    later = later->getUniquePredecessor();
  }
  return false;
}

/// Whether all that is done with a struct is to take each of its members at most once.
bool is_taken_apart(const Value& whole) {
  if (isa<Constant>(whole) || !whole.getType()->isStructTy()) return false;
  SmallBitVector is_taken(whole.getType()->getStructNumElements());
  for (const User* user : whole.users()) {
    const auto* member = dyn_cast<ExtractValueInst>(user);
    if (member == nullptr || is_taken[member->getIndices()[0]]) return false;
    is_taken.set(member->getIndices()[0]);
  }
  return true;
}

}  // namespace

bool is_only_read(const Argument& pointer, Reach reach) {
  SmallVector<const Value*> pending{&pointer};
  SmallPtrSet<const Value*, 16> seen;
  while (!pending.empty()) {
    for (const User* user : pending.pop_back_val()->users()) {
      if (isa<LoadInst>(user)) continue;
      if (!passes_on(*user, reach)) return false;
      if (seen.insert(user).second) pending.push_back(user);
    }
  }
  return true;
}

bool LastUses::contains(const Use& use) {
  const Value* value = use;
  if (!value->hasOneUse()) return false;
  if (const auto* member = dyn_cast<ExtractValueInst>(value)) {
    value = member->getAggregateOperand();
    if (std::exchange(struct_, value) != value) is_taken_apart_ = is_taken_apart(*value);
    if (!is_taken_apart_) return false;
  }
  // Only these are sure to have registers that no other value shares.
  const auto* call = dyn_cast<CallInst>(value);
  const bool is_arithmetic = isa<BinaryOperator>(value) && value->getType()->isFloatTy();
  if (!isa<PHINode>(value) && !is_arithmetic && (call == nullptr || !call->isInlineAsm()))
    return false;
  return follows_once(cast<Instruction>(value)->getParent(),
                      cast<Instruction>(use.getUser())->getParent());
}

}  // namespace warpmat::ptx
