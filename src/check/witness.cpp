#include "check/witness.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include "support/few.h"

namespace warpmat::check {
namespace {

using llvm::ConstantInt;
using llvm::dyn_cast;
using llvm::Instruction;
using llvm::isa;
using llvm::Value;

/// What one thread knows of an integer or a pointer.
struct Number {
  llvm::Constant* value = nullptr;  ///< null if nothing
  bool is_relative = false;         ///< to something unknown that is the same in all lanes
  bool by_thread = false;           ///< it came from the thread's index

  const ConstantInt* exact() const {
    return is_relative ? nullptr : llvm::dyn_cast_or_null<ConstantInt>(value);
  }
};

struct Outcome {
  int visits = 0;
  bool is_final = false;  ///< otherwise there may be more visits
  Number watched;         ///< at the first
  std::vector<Block> way;
};

/// Runs threads towards one block. Where a branch is unknown, they all take the shortest way there.
class Runner {
 public:
  Runner(const Uniformity& uniformity, Block goal, const Value* watched, long& steps_left)
      : uniformity_(uniformity),
        context_(uniformity.context(*goal->getParent())),
        layout_(goal->getDataLayout()),
        goal_(goal),
        watched_(watched),
        steps_left_(steps_left) {
    llvm::SetVector<const Value*> needed;
    if (watched != nullptr) needed.insert(watched);
    distance_[goal] = 0;
    for (size_t i = 0; i < distance_.size(); ++i) {
      const auto [block, distance] = distance_.begin()[i];
      for (const Block previous : llvm::predecessors(block))
        distance_.insert({previous, distance + 1});
      needed.insert_range(block->getTerminator()->operand_values());
    }
    for (size_t i = 0; i < needed.size(); ++i) {
      const auto* instruction = dyn_cast<Instruction>(needed[i]);
      if (instruction != nullptr && !isa<llvm::LoadInst>(instruction))
        needed.insert_range(instruction->operand_values());
    }
    for (const auto [block, distance] : distance_) {
      for (const Instruction& instruction : *block) {
        --steps_left_;
        if (needed.contains(&instruction) && !isa<llvm::PHINode>(instruction))
          code_[block].push_back(&instruction);
      }
    }
  }

  /// Whether the index of a thread has decided anything yet.
  bool index_mattered() const { return index_mattered_; }

  Outcome run(int thread) {
    constexpr long most_steps = 5000;
    thread_ = thread;
    known_.clear();
    Outcome outcome;
    // Until the paths of a guessed branch meet again, what a phi picks would be a guess too.
    std::optional<Block> guessed_until;
    Block block = &goal_->getParent()->getEntryBlock();
    for (const long stop = std::max(0L, steps_left_ - most_steps); steps_left_ > stop;) {
      for (const Instruction* instruction : code_[block])
        known_[instruction] = evaluate(*instruction);
      outcome.way.push_back(block);
      steps_left_ -= 1 + code_[block].size();
      if (block == goal_ && ++outcome.visits == 1 && watched_ != nullptr) {
        outcome.watched = lookup(watched_);
        index_mattered_ |= outcome.watched.by_thread;
        return outcome;
      }
      Block next = decided_successor(block);
      if (next == nullptr) {
        next = nearest_successor(block);
        if (next != nullptr && outcome.visits > 0) return outcome;
        if (!guessed_until && !is_premise(block, next))
          guessed_until = context_.flow.meeting(block);
      }
      if (!distance_.contains(next)) {
        outcome.is_final = true;
        return outcome;
      }
      enter(next, block, guessed_until.has_value());
      if (guessed_until == next) guessed_until.reset();
      block = next;
    }
    return outcome;
  }

 private:
  Block decided_successor(Block block) {
    if (const Block only = block->getUniqueSuccessor()) return only;
    const Instruction* branch = block->getTerminator();
    if (!isa<llvm::BranchInst, llvm::SwitchInst>(branch)) return nullptr;
    const Number condition = lookup(branch->getOperand(0));
    if (condition.exact() == nullptr) return nullptr;
    index_mattered_ |= condition.by_thread;
    const auto* choice = dyn_cast<llvm::SwitchInst>(branch);
    return choice != nullptr ? choice->findCaseValue(condition.exact())->getCaseSuccessor()
                             : branch->getSuccessor(condition.exact()->isZero());
  }

  Block nearest_successor(Block block) const {
    Block nearest = nullptr;
    for (const Block next : llvm::successors(block)) {
      if (distance_.contains(next) &&
          (nearest == nullptr || distance_.lookup(next) < distance_.lookup(nearest))) {
        nearest = next;
      }
    }
    return nearest;
  }

  /// Whether the arguments alone decide a branch, of which only the edge to `next` leads to the
  /// goal. Then every run that gets there takes that edge, each time and in all threads.
  bool is_premise(Block block, Block next) {
    const auto* branch = dyn_cast<llvm::BranchInst>(block->getTerminator());
    if (branch == nullptr || uniformity_.varies(branch->getCondition()) ||
        distance_.contains(branch->getSuccessor(branch->getSuccessor(0) == next))) {
      return false;
    }
    llvm::SmallSetVector<const Value*, 16> inputs;
    inputs.insert(branch->getCondition());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (isa<llvm::Argument, llvm::Constant>(inputs[i])) continue;
      if (!isa<llvm::BinaryOperator, llvm::CmpInst, llvm::CastInst>(inputs[i])) return false;
      inputs.insert_range(llvm::cast<Instruction>(inputs[i])->operand_values());
      --steps_left_;
    }
    return true;
  }

  void enter(Block block, Block from, bool is_guess) {
    llvm::SmallVector<std::pair<const Value*, Number>> picked;
    for (const llvm::PHINode& phi : block->phis()) {
      const Number incoming = lookup(phi.getIncomingValueForBlock(from));
      // After a guess, another edge would do as well, unless this is the way into a loop. And
      // lanes that came by different edges may be relative to different things.
      const bool is_forced = !is_guess || context_.flow.is_only_way_in(from, block);
      const bool is_comparable = !incoming.is_relative || uniformity_.splits_before(from).empty();
      picked.emplace_back(&phi, is_forced && is_comparable ? incoming : unknown(phi));
    }
    for (const auto& [phi, number] : picked) known_[phi] = number;
    steps_left_ -= picked.size();
  }

  llvm::Type* type_of(const Value& value) const {
    return value.getType()->isPointerTy() ? layout_.getIndexType(value.getType()) : value.getType();
  }

  Number unknown(const Value& value) const {
    if (uniformity_.varies(&value) || !value.getType()->isIntOrPtrTy()) return {};
    return {llvm::Constant::getNullValue(type_of(value)), true};
  }

  Number lookup(const Value* value) const {
    if (isa<ConstantInt>(value)) return {const_cast<ConstantInt*>(llvm::cast<ConstantInt>(value))};
    const auto found = known_.find(value);
    return found != known_.end() ? found->second : unknown(*value);
  }

  Number evaluate(const Instruction& instruction) {
    const Number found = compute(instruction);
    return found.value != nullptr && isa<ConstantInt>(found.value) ? found : unknown(instruction);
  }

  Number compute(const Instruction& instruction) {
    if (!instruction.getType()->isIntOrPtrTy() || isa<llvm::LoadInst>(instruction)) return {};
    if (const auto* step = dyn_cast<llvm::GEPOperator>(&instruction)) return compute_address(*step);
    const auto* part = dyn_cast<llvm::ExtractValueInst>(&instruction);
    if (const auto* call = dyn_cast<llvm::CallBase>(part != nullptr ? part->getAggregateOperand()
                                                                    : &instruction)) {
      const Reading reading = classify(*call).reading;
      if (reading != Reading::computed) return read(reading, instruction);
    }
    if (isa<llvm::SelectInst>(instruction)) {
      // `a && b` is often a select, and b can decide it where a is unknown.
      const Number if_true = lookup(instruction.getOperand(1)),
                   if_false = lookup(instruction.getOperand(2));
      const bool arms_by_thread = if_true.by_thread || if_false.by_thread;
      index_mattered_ |= arms_by_thread && instruction.getType()->isIntegerTy(1);
      if (if_true.exact() != nullptr && if_true.exact() == if_false.exact()) {
        return {if_true.value, false, arms_by_thread};
      }
      const Number condition = lookup(instruction.getOperand(0));
      if (condition.exact() == nullptr) return {};
      Number picked = condition.exact()->isZero() ? if_false : if_true;
      picked.by_thread |= condition.by_thread;
      return picked.is_relative && uniformity_.varies(instruction.getOperand(0)) ? Number()
                                                                                 : picked;
    }
    return compute_from_operands(instruction);
  }

  Number compute_from_operands(const Instruction& instruction) {
    const unsigned opcode = instruction.getOpcode();
    Number result;
    llvm::SmallVector<llvm::Constant*> operands;
    bool is_whole = true;
    for (const Value* operand : instruction.operand_values()) {
      const Number number = lookup(operand);
      // Whatever the other operand is, another thread's index may decide the result.
      index_mattered_ |= number.by_thread && instruction.getType()->isIntegerTy(1) &&
                         one_of(opcode, Instruction::And, Instruction::Or);
      // false and anything, or true or anything
      if (const ConstantInt* exact = number.exact();
          exact != nullptr &&
          (opcode == Instruction::And ? exact->isZero()
                                      : opcode == Instruction::Or && exact->isMinusOne())) {
        return number;
      }
      operands.push_back(isa<llvm::Function>(operand)
                             ? const_cast<llvm::Function*>(llvm::cast<llvm::Function>(operand))
                             : number.value);
      is_whole &= operands.back() != nullptr;
      result.is_relative |= number.is_relative && !isa<llvm::Function>(operand);
      result.by_thread |= number.by_thread;
    }
    if (!is_whole) return {};
    if (result.is_relative && isa<llvm::CastInst>(instruction)) {
      result.value =
          llvm::ConstantFoldIntegerCast(operands[0], type_of(instruction), true, layout_);
      return result;
    }
    const bool is_linear = one_of(opcode, Instruction::Add, Instruction::Sub) ||
                           (one_of(opcode, Instruction::Mul, Instruction::Shl) &&
                            isa<ConstantInt>(instruction.getOperand(1)));
    if (result.is_relative
            ? !is_linear
            : instruction.getType()->isPointerTy() || instruction.mayReadOrWriteMemory())
      return {};
    result.value = llvm::ConstantFoldInstOperands(&instruction, operands, layout_);
    return result;
  }

  Number compute_address(const llvm::GEPOperator& step) {
    Number address = lookup(step.getPointerOperand());
    if (address.value == nullptr) return {};
    llvm::APInt offset = llvm::cast<ConstantInt>(address.value)->getValue();
    llvm::SmallMapVector<Value*, llvm::APInt, 4> scaled;
    if (!step.collectOffset(layout_, offset.getBitWidth(), scaled, offset)) return {};
    for (const auto& [index, scale] : scaled) {
      const Number number = lookup(index);
      if (number.value == nullptr) return {};
      offset +=
          llvm::cast<ConstantInt>(number.value)->getValue().sextOrTrunc(offset.getBitWidth()) *
          scale;
      address.by_thread |= number.by_thread;
    }
    address.value = ConstantInt::get(step.getContext(), offset);
    return address;
  }

  Number read(Reading reading, const Instruction& instruction) const {
    const Threads& threads = context_.threads;
    const auto exactly = [&](int number) -> Number {
      if (!instruction.getType()->isIntegerTy()) return {};
      return {ConstantInt::get(instruction.getType(), number), false, true};
    };
    const std::array size = threads.size.value_or(std::array{threads.most, 1, 1});
    switch (reading) {
      case Reading::thread_x: return exactly(thread_ % size[0]);
      case Reading::thread_y: return threads.size ? exactly(thread_ / size[0] % size[1]) : Number();
      case Reading::thread_z: return threads.size ? exactly(thread_ / size[0] / size[1]) : Number();
      case Reading::lane: return exactly(thread_ % threads.wave);
      case Reading::block_x: return threads.size ? exactly(size[0]) : Number();
      case Reading::election:
        return instruction.getType()->isIntegerTy(1) ? exactly(thread_ % threads.wave == 0)
                                                     : Number();
      default: return {};
    }
  }

  const Uniformity& uniformity_;
  const Uniformity::Context& context_;
  const llvm::DataLayout& layout_;
  Block goal_;
  const Value* watched_;
  long& steps_left_;
  /// In edges, of each block from which the goal can be reached.
  llvm::MapVector<Block, int> distance_;
  /// What branches and the watched value need of each block.
  llvm::DenseMap<Block, std::vector<const Instruction*>> code_;
  llvm::DenseMap<const Value*, Number> known_;
  int thread_ = 0;
  bool index_mattered_ = false;
};

bool differ(const Outcome& one, const Outcome& other, bool in_value) {
  if (!in_value) return other.is_final && one.visits > other.visits;
  return one.watched.value != nullptr && other.watched.value != nullptr &&
         one.watched.is_relative == other.watched.is_relative &&
         one.watched.value != other.watched.value;
}

/// The last branch that both threads reach and leave differently. Past it one of them is alone.
const Instruction* last_parting(const Outcome& one, const Outcome& other) {
  const Outcome& fewer = one.visits < other.visits ? one : other;
  const Outcome& more = one.visits < other.visits ? other : one;
  const auto last = llvm::find_if(llvm::reverse(fewer.way), [&](Block block) {
    return block->getUniqueSuccessor() == nullptr && llvm::is_contained(more.way, block);
  });
  return last != fewer.way.rend() ? (*last)->getTerminator() : nullptr;
}

}  // namespace

std::optional<Witness> Prover::split_at(Block block) {
  const auto may_be_decided = [&](const Instruction* branch) {
    return may_be_known(branch->getOperand(0));
  };
  if (llvm::none_of(uniformity_.splits_before(block), may_be_decided)) return std::nullopt;
  return search(block, nullptr);
}

std::optional<Witness> Prover::difference_in(const Value* value, Block block) {
  return watched_.insert(value).second ? search(block, value) : std::nullopt;
}

/// False where no run could tell the value, as for `thread < n`. It saves the search.
bool Prover::may_be_known(const Value* value, int depth) {
  constexpr int deepest = 100;
  const auto* instruction = dyn_cast<Instruction>(value);
  if (instruction == nullptr) return isa<llvm::Constant>(value);
  if (isa<llvm::CallBase>(value) || depth == deepest) return true;
  if (isa<llvm::LoadInst>(value)) return false;
  if (const auto [entry, is_new] = may_be_known_.try_emplace(value, true); !is_new)
    return entry->second;
  const auto is_known = [&](const Value* operand) { return may_be_known(operand, depth + 1); };
  const bool one_suffices = isa<llvm::PHINode, llvm::SelectInst>(value) ||
                            one_of(instruction->getOpcode(), Instruction::And, Instruction::Or);
  const bool found = one_suffices ? llvm::any_of(instruction->operand_values(), is_known)
                                  : llvm::all_of(instruction->operand_values(), is_known);
  return may_be_known_[value] = found;
}

std::optional<Witness> Prover::search(Block block, const Value* value) {
  if (steps_left_ <= 0) return std::nullopt;
  const Threads& threads = uniformity_.context(*block->getParent()).threads;
  Runner runner(uniformity_, block, value, steps_left_);
  for (int first = 0; first < threads.most; first += threads.wave) {
    std::vector<Outcome> outcomes;
    for (int thread = first; thread < std::min(first + threads.wave, threads.most); ++thread) {
      const Outcome& latest = outcomes.emplace_back(runner.run(thread));
      if (!runner.index_mattered()) return std::nullopt;
      for (int earlier = first; earlier < thread; ++earlier) {
        const Outcome& before = outcomes[earlier - first];
        const bool is_ahead = differ(before, latest, value != nullptr);
        if (!is_ahead && !differ(latest, before, value != nullptr)) continue;
        return Witness{is_ahead ? earlier : thread, is_ahead ? thread : earlier,
                       last_parting(before, latest)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace warpmat::check
