#include "tile/rare_loads.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/PatternMatch.h>

#include "catalog/catalog.h"
#include "check/marks.h"
#include "support/few.h"

namespace warpmat::tile {
namespace {

using namespace llvm;
using namespace PatternMatch;

/// What a whole round loads is in registers at once. A longer round hardly feels its branch.
constexpr size_t most_words = 16;

/// Two ways to load the same words, which meet in `join`.
struct Choice {
  BranchInst* branch;
  Value* is_aligned;
  BasicBlock *narrow, *join;
};

bool only_loads(const BasicBlock& block) {
  return block.getSinglePredecessor() != nullptr && block.phis().empty() &&
         all_of(drop_end(block), [](const Instruction& instruction) {
           const auto* load = dyn_cast<LoadInst>(&instruction);
           return load != nullptr ? load->isSimple() : isSafeToSpeculativelyExecute(&instruction);
         });
}

/// Whether a load gives the same after `instruction` as before it.
bool lets_loads_pass(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call == nullptr) return !instruction.mayWriteToMemory();
  const auto* assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
  if (assembly == nullptr) {
    return call->onlyAccessesInaccessibleMemory() ||
           call->getCalledOperand()->getName().starts_with(check::mark_prefix);
  }
  const StringRef text = assembly->getAsmString();
  const auto forms = catalog::find_instruction(text.split(' ').first);
  return text.count(';') == 1 && !forms.empty() &&
         one_of(forms.front()->meaning, catalog::Meaning::matmul_add, catalog::Meaning::transpose);
}

class Nest {
 public:
  explicit Nest(Loop& loop) : loop_(loop), header_(loop.getHeader()) {}

  bool is_possible() {
    return loop_.getIncomingAndBackEdge(before_, latch_) && find_choices() && find_counter();
  }

  void build() {
    LLVMContext& context = header_->getContext();
    const auto add_block = [&](BasicBlock* next) {
      return BasicBlock::Create(context, "", header_->getParent(), next);
    };
    BasicBlock *outer = add_block(header_), *narrow = add_block(header_),
               *enter = add_block(header_);
    BasicBlock *again = add_block(latch_->getNextNode()), *exit = repeat_->getSuccessor(1);
    IRBuilder<> b(before_->getTerminator());
    Value* is_aligned = choices_.front().is_aligned;
    for (const Choice& choice : drop_begin(choices_))
      is_aligned = b.CreateAnd(is_aligned, choice.is_aligned);
    before_->getTerminator()->replaceSuccessorWith(header_, outer);

    b.SetInsertPoint(outer);
    for (PHINode& inner : header_->phis()) {
      PHINode* carried = b.CreatePHI(inner.getType(), 2);
      carried->addIncoming(inner.getIncomingValueForBlock(before_), before_);
      carried->addIncoming(inner.getIncomingValueForBlock(latch_), again);
      inner.setIncomingValueForBlock(before_, carried);
      inner.replaceIncomingBlockWith(before_, enter);
      outside_[&inner] = carried;
    }
    b.CreateCondBr(is_aligned, enter, narrow);
    b.SetInsertPoint(narrow);
    b.SetInsertPoint(b.CreateBr(enter));
    for (Instruction* instruction : early_) {
      Instruction* copy = instruction->clone();
      copy->insertBefore(b.GetInsertPoint());
      for (Use& operand : copy->operands()) operand = outside(operand);
      outside_[instruction] = copy;
    }
    for (const Choice& choice : choices_) {
      carry_words(choice, outer, narrow, enter);
      choice.branch->setCondition(is_aligned);
    }

    // ptxas unrolls only up to a plain bound, so for a single round it is the start that changes.
    b.SetInsertPoint(enter);
    auto* first = cast<PHINode>(outside_[counter_]);
    Value* start = b.CreateSelect(is_aligned, first, b.CreateSub(bound_, step_));
    b.CreateBr(header_);
    PHINode* round = IRBuilder<>(counter_).CreatePHI(start->getType(), 2);
    b.SetInsertPoint(repeat_);
    Value* next = b.CreateAdd(round, step_);
    round->addIncoming(start, enter);
    round->addIncoming(next, latch_);
    repeat_->setCondition(b.CreateICmp(less_, next, bound_));
    repeat_->setSuccessor(1, again);

    b.SetInsertPoint(again);
    Value* second = b.CreateAdd(first, step_);
    first->setIncomingValueForBlock(again, second);
    b.CreateCondBr(b.CreateAnd(b.CreateNot(is_aligned), b.CreateICmp(less_, second, bound_)), outer,
                   exit);
    exit->replacePhiUsesWith(latch_, again);
  }

 private:
  bool hoists(Value* value) const {
    bool changed = false;
    return loop_.makeLoopInvariant(value, changed, before_->getTerminator());
  }

  /// The loop must be a row of choices, with nothing before one that a load may not pass.
  bool find_choices() {
    size_t words = 0;
    for (BasicBlock* block = header_; block != latch_; block = choices_.back().join) {
      Value* is_aligned = nullptr;
      BasicBlock *wide = nullptr, *narrow = nullptr;
      if (!match(block->getTerminator(),
                 m_Br(m_Intrinsic<Intrinsic::expect>(m_Value(is_aligned), m_One()), wide, narrow)))
        return false;
      BasicBlock* join = wide->getSingleSuccessor();
      if (join == nullptr || join == header_ || join != narrow->getSingleSuccessor() ||
          !join->hasNPredecessors(2))
        return false;
      words += range_size(join->phis());
      if (words > most_words || !only_loads(*wide) || !only_loads(*narrow) ||
          !all_of(*block, lets_loads_pass) || !hoists(is_aligned))
        return false;
      const auto is_known_early = [&](const PHINode& word) {
        return is_early(word.getIncomingValueForBlock(narrow), narrow);
      };
      if (!all_of(join->phis(), is_known_early)) return false;
      choices_.push_back({cast<BranchInst>(block->getTerminator()), is_aligned, narrow, join});
    }
    return !choices_.empty();
  }

  bool find_counter() {
    repeat_ = dyn_cast<BranchInst>(latch_->getTerminator());
    Value *next = nullptr, *counter = nullptr;
    CmpPredicate less;
    if (repeat_ == nullptr || !repeat_->isConditional() || repeat_->getSuccessor(0) != header_ ||
        !match(repeat_->getCondition(), m_ICmp(less, m_Value(next), m_Value(bound_))) ||
        !match(next, m_Add(m_Value(counter), m_Value(step_)))) {
      return false;
    }
    less_ = less;
    counter_ = dyn_cast<PHINode>(counter);
    return one_of(less_, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT) && counter_ != nullptr &&
           counter_->getParent() == header_ && counter_->getIncomingValueForBlock(latch_) == next &&
           hoists(step_) && hoists(bound_);
  }

  /// Whether `value` can be had at the start of a round. If so, what it takes is in `early_`.
  bool is_early(Value* value, const BasicBlock* narrow, int depth = 32) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (instruction == nullptr || !loop_.contains(instruction) || early_.contains(instruction))
      return true;
    if (isa<PHINode>(instruction)) return instruction->getParent() == header_;
    const bool can_move =
        instruction->getParent() == narrow || isSafeToSpeculativelyExecute(instruction);
    const auto is_ready = [&](Value* operand) { return is_early(operand, narrow, depth - 1); };
    return can_move && depth > 0 && all_of(instruction->operands(), is_ready) &&
           early_.insert(instruction);
  }

  Value* outside(Value* value) const { return outside_.lookup_or(value, value); }

  /// In place of the narrow loads, the loop keeps the words that it was given.
  void carry_words(const Choice& choice, BasicBlock* outer, BasicBlock* narrow, BasicBlock* enter) {
    for (PHINode& word : choice.join->phis()) {
      PHINode* given = IRBuilder<>(enter).CreatePHI(word.getType(), 2);
      given->addIncoming(PoisonValue::get(word.getType()), outer);
      given->addIncoming(outside(word.getIncomingValueForBlock(choice.narrow)), narrow);
      PHINode* kept = IRBuilder<>(counter_).CreatePHI(word.getType(), 2);
      kept->addIncoming(given, enter);
      kept->addIncoming(&word, latch_);
      word.setIncomingValueForBlock(choice.narrow, kept);
      word.replaceIncomingBlockWith(choice.narrow, choice.branch->getParent());
    }
    choice.branch->setSuccessor(1, choice.join);
    choice.narrow->dropAllReferences();
    choice.narrow->eraseFromParent();
  }

  Loop& loop_;
  BasicBlock *header_, *before_ = nullptr, *latch_ = nullptr;
  SmallVector<Choice> choices_;
  SmallSetVector<Instruction*, 16> early_;  ///< each after its operands
  DenseMap<Value*, Value*> outside_;        ///< what stands for a value in the outer loop
  BranchInst* repeat_ = nullptr;
  PHINode* counter_ = nullptr;
  Value *step_ = nullptr, *bound_ = nullptr;
  CmpInst::Predicate less_ = CmpInst::ICMP_SLT;
};

}  // namespace

bool take_out_rare_loads(Loop& loop) {
  Nest nest(loop);
  if (!nest.is_possible()) return false;
  nest.build();
  return true;
}

}  // namespace warpmat::tile
