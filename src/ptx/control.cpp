// Blocks, branches and phis.
//
// Blocks are written in reverse postorder, so a value is known before its uses. A phi has registers
// of its own, which the edges into its block write.
#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/CFG.h>

#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

using Blocks = SmallVector<const BasicBlock*, 4>;

/// Where a terminator can go. Code behind a constant condition may be illegal on the target, and
/// nothing unwinds.
Blocks live_successors(const Instruction& terminator) {
  if (const auto* branch = dyn_cast<BranchInst>(&terminator); branch && branch->isConditional()) {
    if (const auto* known = dyn_cast<ConstantInt>(branch->getCondition())) {
      return {branch->getSuccessor(known->isZero() ? 1 : 0)};
    }
  } else if (const auto* table = dyn_cast<SwitchInst>(&terminator)) {
    if (const auto* known = dyn_cast<ConstantInt>(table->getCondition())) {
      return {table->findCaseValue(known)->getCaseSuccessor()};
    }
  } else if (const auto* invoke = dyn_cast<InvokeInst>(&terminator)) {
    return {invoke->getNormalDest()};
  }
  return Blocks(successors(&terminator));
}

bool forbids_unrolling(const Instruction& latch) {
  const MDNode* loop = latch.getMetadata(LLVMContext::MD_loop);
  return loop != nullptr && any_of(loop->operands(), [](const MDOperand& operand) {
           const auto* hint = dyn_cast_or_null<MDNode>(operand);
           if (hint == nullptr || hint->getNumOperands() == 0) return false;
           if (hint->getOperand(0).equalsStr("llvm.loop.unroll.disable")) return true;
           if (!hint->getOperand(0).equalsStr("llvm.loop.unroll.count")) return false;
           const auto* count = mdconst::dyn_extract_or_null<ConstantInt>(hint->operands().back());
           return count != nullptr && count->isOne();
         });
}

/// What is known of where a pointer points.
struct Provenance {
  Space space = Space::generic;
  bool read_only = false;

  bool operator==(const Provenance&) const = default;

  Provenance shared_with(Operand pointer) const {
    if (pointer.is_undefined()) return *this;
    return {space == pointer.space ? space : Space::generic, read_only && pointer.read_only};
  }
};

class Walk {
 public:
  Walk(Translator& translator, const Function& function) : t_(translator), function_(function) {
    order_blocks();
  }

  /// A pointer's phi is taken to point where its first value does. If a later edge says otherwise
  /// the function is written again with that knowledge, and in the end without guesses.
  void run() {
    constexpr int most_guesses = 4;
    for (int attempt = 1;; ++attempt) {
      guesses_ = attempt <= most_guesses;
      guessed_wrong_ = false;
      write_function();
      if (!guessed_wrong_) return;
    }
  }

 private:
  struct BlockFacts {
    uint32_t source_position = 0, position = 0;
    bool is_reached = false, keeps_loop = false;
  };

  BlockFacts& facts(const BasicBlock* block) { return facts_[block->getNumber()]; }
  Label label(const BasicBlock* block) { return {facts(block).position}; }
  bool is_backward(const BasicBlock* to) { return facts(to).position <= position_; }
  bool is_next(const BasicBlock* block) { return facts(block).position == position_ + 1; }

  /// Visiting the later of two successors first keeps the order of the source where it will do.
  void order_blocks() {
    facts_.resize(function_.getMaxBlockNumber());
    uint32_t count = 0;
    for (const BasicBlock& block : function_) facts(&block).source_position = count++;

    std::vector<std::pair<const BasicBlock*, Blocks>> path;
    const auto enter = [&](const BasicBlock* block) {
      facts(block).is_reached = true;
      Blocks next = live_successors(*block->getTerminator());
      std::ranges::sort(next, {},
                        [&](const BasicBlock* one) { return facts(one).source_position; });
      path.emplace_back(block, std::move(next));
    };
    for (enter(&function_.getEntryBlock()); !path.empty();) {
      if (path.back().second.empty()) {
        order_.push_back(path.back().first);
        path.pop_back();
      } else if (const BasicBlock* next = path.back().second.pop_back_val();
                 !facts(next).is_reached) {
        enter(next);
      }
    }
    std::ranges::reverse(order_);
    for (uint32_t i = 0; i < order_.size(); ++i) facts(order_[i]).position = i;
    for (position_ = 0; position_ < order_.size(); ++position_) {
      if (!forbids_unrolling(*order_[position_]->getTerminator())) continue;
      for (const BasicBlock* to : successors(order_[position_]))
        facts(to).keeps_loop |= is_backward(to);
    }
  }

  void write_function() {
    t_.start(function_);
    phi_words_.clear();
    for (size_t i = 0; i < order_.size(); ++i) t_.code.fresh_label();
    receive_arguments(t_);
    for (position_ = 0; position_ < order_.size(); ++position_) {
      const BasicBlock& block = *order_[position_];
      if (position_ > 0) t_.code.place(label(&block));
      if (facts(&block).keeps_loop) t_.code << "\t.pragma \"nounroll\";\n";
      for (const Instruction& instruction : block) {
        if (isa<PHINode>(instruction)) {
          t_.define(instruction, t_.from_words(instruction.getType(), phi_words_[&instruction]));
        } else if (instruction.isTerminator()) {
          leave(instruction);
        } else {
          t_.translate(instruction);
        }
      }
    }
  }

  /// The value that a phi takes from the current block. A long phi is indexed, to stay linear.
  const Value* incoming(const PHINode& phi) {
    const BasicBlock* from = order_[position_];
    if (phi.getNumIncomingValues() < 32) return phi.getIncomingValueForBlock(from);
    if (!long_phis_.contains({&phi, from})) {
      for (const Use& use : phi.incoming_values())
        long_phis_[{&phi, phi.getIncomingBlock(use)}] = use;
    }
    return long_phis_[{&phi, from}];
  }

  Provenance guess(const PHINode& phi, Operand first) {
    if (!guesses_) return {};
    if (const auto learned = learned_.find(&phi); learned != learned_.end()) return learned->second;
    const auto is_opaque = [](const Value* value) {
      return isa<ConstantPointerNull, IntToPtrInst, CallBase>(value);
    };
    if (any_of(phi.incoming_values(), is_opaque)) return {};
    return {first.space, first.read_only};
  }

  /// Adds the moves for one phi on the edge from the current block.
  void add_moves(const PHINode& phi, SmallVectorImpl<std::pair<Operand, Operand>>& moves) {
    t_.current = &phi;
    const Parts from = t_.words(incoming(phi));
    const auto [entry, is_first_edge] = phi_words_.try_emplace(&phi);
    if (!phi.getType()->isPointerTy()) {
      if (is_first_edge) entry->second = t_.fresh_words(phi.getType());
      for (size_t i = 0; i < from.size(); ++i) moves.emplace_back(entry->second[i], from[i]);
      return;
    }

    if (is_first_edge) {
      const Provenance assumed = guess(phi, from[0]);
      const bool is_inferred = assumed.space != Space::generic;
      Operand own =
          t_.code.fresh(t_.pointer_bits(is_inferred ? assumed.space : t_.space_of(phi.getType())));
      own.space = assumed.space;
      own.read_only = assumed.read_only;
      entry->second = t_.keep(own);
    }
    const Operand own = entry->second[0];
    const Provenance assumed{own.space, own.read_only};
    if (assumed.shared_with(from[0]) != assumed) {
      guessed_wrong_ = true;
      Provenance& learned = learned_.try_emplace(&phi, assumed).first->second;
      learned = learned.shared_with(from[0]);
    }
    moves.emplace_back(within_space(own),
                       own.space == Space::generic ? from[0] : within_space(from[0]));
  }

  void copy_phis(const BasicBlock* to) {
    SmallVector<std::pair<Operand, Operand>, 16> moves;
    for (const PHINode& phi : to->phis()) add_moves(phi, moves);
    erase_if(moves, [](const auto& move) { return move.second.is_undefined(); });
    if (!is_backward(to)) {
      for (const auto& [own, from] : moves) t_.code.copy_forward(own, from);
      return;
    }

    // The moves happen at once, so what one writes and another reads is saved first.
    SmallDenseSet<uint32_t, 32> written;
    for (auto& [own, from] : moves) {
      if (!from.is_constant()) from = t_.code.plain(from);
      if (!from.is_register() || from.id() != own.id()) written.insert(own.id());
    }
    for (auto& [own, from] : moves) {
      if (!from.is_register() || !written.contains(from.id())) continue;
      from = t_.code.make(from.bits, {"mov", bit_type(from.bits)}, {from});
    }
    for (const auto& [own, from] : moves) {
      if (written.contains(own.id())) t_.code.copy(own, from);
    }
  }

  /// The phis of a block that is still to come hold nothing yet, so they can be written before the
  /// branch. Those of an earlier block may be live on the other edge.
  bool needs_own_edge(const BasicBlock* to) { return is_backward(to) && !to->phis().empty(); }

  void go_to(const BasicBlock* to, bool may_fall_through) {
    if (needs_own_edge(to)) copy_phis(to);
    if (!may_fall_through || !is_next(to)) t_.code.jump(label(to));
  }

  void leave(const Instruction& terminator) {
    t_.mark_line(terminator);
    if (const auto* instruction = dyn_cast<ReturnInst>(&terminator))
      return return_from(t_, *instruction);
    // Without the exit, ptxas would see an edge to the next block, and misplace barriers.
    if (isa<UnreachableInst>(terminator)) return t_.code.emit({"exit"});
    if (!isa<BranchInst, SwitchInst>(terminator)) t_.translate(terminator);

    Blocks targets = live_successors(terminator);
    SmallPtrSet<const BasicBlock*, 4> seen;
    erase_if(targets, [&](const BasicBlock* to) { return !seen.insert(to).second; });
    for (const BasicBlock* to : targets) {
      if (!is_backward(to)) copy_phis(to);
    }
    t_.current = &terminator;
    if (targets.size() == 1) return go_to(targets[0], true);

    // The edge that is left for last needs no label.
    const auto* branch = dyn_cast<BranchInst>(&terminator);
    const bool true_is_last = branch != nullptr && !needs_own_edge(targets[1]) &&
                              (needs_own_edge(targets[0]) || is_next(targets[0]));
    const BasicBlock* last = branch != nullptr ? targets[true_is_last ? 0 : 1] : nullptr;
    edges_.clear();
    for (const BasicBlock* to : targets) {
      if (to != last && needs_own_edge(to)) edges_[to] = t_.code.fresh_label();
    }
    if (branch != nullptr) {
      t_.code.jump_if(t_.scalar(branch->getCondition()), !true_is_last,
                      edge(targets[true_is_last ? 1 : 0]));
      go_to(last, edges_.empty());
    } else {
      dispatch(cast<SwitchInst>(terminator));
    }
    for (const auto& [to, own_label] : edges_) {
      t_.code.place(own_label);
      go_to(to, false);
    }
  }

  Label edge(const BasicBlock* to) {
    const auto* own = edges_.find(to);
    return own != edges_.end() ? own->second : label(to);
  }

  using Case = std::pair<const ConstantInt*, const BasicBlock*>;

  void dispatch(const SwitchInst& table) {
    std::vector<Case> cases;
    for (const auto& one : table.cases())
      cases.emplace_back(one.getCaseValue(), one.getCaseSuccessor());
    std::ranges::sort(cases, [](const Case& a, const Case& b) {
      return a.first->getValue().ult(b.first->getValue());
    });
    search(t_.parts(table.getCondition()), cases, edge(table.getDefaultDest()));
  }

  void search(Parts value, std::span<const Case> cases, Label otherwise) {
    Code& code = t_.code;
    if (cases.size() <= 4) {
      for (const auto& [number, to] : cases) {
        code.jump_if(compare(code, CmpInst::ICMP_EQ, value, t_.parts(number)), true, edge(to));
      }
      return code.jump(otherwise);
    }
    const size_t middle = cases.size() / 2;
    const Label upper = code.fresh_label();
    code.jump_if(compare(code, CmpInst::ICMP_UGE, value, t_.parts(cases[middle].first)), true,
                 upper);
    search(value, cases.first(middle), otherwise);
    code.place(upper);
    search(value, cases.subspan(middle), otherwise);
  }

  Translator& t_;
  const Function& function_;
  std::vector<BlockFacts> facts_;
  std::vector<const BasicBlock*> order_;
  uint32_t position_ = 0;
  DenseMap<const Instruction*, Parts> phi_words_;
  DenseMap<std::pair<const PHINode*, const BasicBlock*>, const Value*> long_phis_;
  MapVector<const BasicBlock*, Label> edges_;  ///< of the current terminator, where they have code
  DenseMap<const PHINode*, Provenance> learned_;
  bool guesses_ = true, guessed_wrong_ = false;
};

}  // namespace

void translate_blocks(Translator& t, const Function& function) { Walk(t, function).run(); }

}  // namespace warpmat::ptx
