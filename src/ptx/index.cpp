#include "ptx/index.h"

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

namespace warpmat::ptx {
namespace {

using namespace llvm;

/// Whether an operation gives the same whether its operands or its result are extended.
bool commutes_with(const Operator& operation, Extension extension) {
  if (operation.getOpcode() == Instruction::Or)
    return cast<PossiblyDisjointInst>(operation).isDisjoint();
  const auto* wrapping = dyn_cast<OverflowingBinaryOperator>(&operation);
  if (wrapping == nullptr) return false;
  if (extension == Extension::none) return true;
  return extension == Extension::sign ? wrapping->hasNoSignedWrap() : wrapping->hasNoUnsignedWrap();
}

/// Takes one step from a term to its operand, and returns whether there was one.
bool peel(Term& term) {
  const auto* operation = dyn_cast<Instruction>(term.value);
  if (operation == nullptr) return false;
  if (isa<SExtInst, ZExtInst>(operation)) {
    const auto* inner = dyn_cast<OverflowingBinaryOperator>(operation->getOperand(0));
    const bool is_signed =
        isa<SExtInst>(operation) ||
        (operation->hasNonNeg() && inner != nullptr && !inner->hasNoUnsignedWrap());
    if (is_signed && term.extension == Extension::zero) return false;
    term.extension = is_signed ? Extension::sign : Extension::zero;
    term.value = operation->getOperand(0);
    return true;
  }
  if (!isa<BinaryOperator>(operation)) return false;
  const auto* right = dyn_cast<ConstantInt>(operation->getOperand(1));
  if (right == nullptr || !commutes_with(*cast<Operator>(operation), term.extension)) return false;
  const uint64_t number =
      term.extension == Extension::zero ? right->getZExtValue() : right->getSExtValue();
  switch (operation->getOpcode()) {
    case Instruction::Mul: term.scale *= number; break;
    case Instruction::Shl: term.scale <<= right->getLimitedValue(63); break;
    case Instruction::Sub: term.offset -= number * term.scale; break;
    default: term.offset += number * term.scale;
  }
  term.value = operation->getOperand(0);
  return true;
}

}  // namespace

Term split_index(const Value* index, uint64_t scale, unsigned pointer_bits) {
  const unsigned bits = index->getType()->getScalarSizeInBits();
  Term term{index, bits < pointer_bits ? Extension::sign : Extension::none, scale};
  if (bits > 64 || index->getType()->isVectorTy()) return term;
  constexpr int most_steps = 8;
  for (int step = 0; step < most_steps && peel(term);) ++step;
  return term;
}

}  // namespace warpmat::ptx
