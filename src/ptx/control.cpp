// Blocks, branches and phis. A phi has registers of its own, which the edges into its block write.
#include <llvm/Support/SaveAndRestore.h>

#include "ptx/instructions.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

using Moves = SmallVector<Move, 16>;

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
  Walk(Translator& translator, const Function& function)
      : t_(translator), function_(function), flow_(function) {}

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
  Label label(const BasicBlock* block) const { return {flow_.index(block)}; }
  bool is_backward(const BasicBlock* to) const { return flow_.index(to) <= t_.block; }
  bool is_next(const BasicBlock* block) const { return flow_.index(block) == t_.block + 1; }
  Loop loop(const BasicBlock* header) const {
    return {label(header), flow_.blocks[flow_.index(header)].latches == 1};
  }

  void write_function() {
    t_.start(function_);
    t_.flow = &flow_;
    phi_words_.clear();
    for (size_t i = 0; i < flow_.blocks.size(); ++i) t_.code.fresh_label();
    receive_arguments(t_);
    for (t_.block = 0; t_.block < flow_.blocks.size(); ++t_.block) {
      const BasicBlock& block = *flow_.blocks[t_.block].source;
      if (t_.block > 0) t_.code.place(label(&block));
      if (flow_.blocks[t_.block].forbids_unrolling) t_.code << "\t.pragma \"nounroll\";\n";
      t_.runs.find(block);
      for (const Instruction& instruction : block) {
        if (isa<PHINode>(instruction)) {
          t_.define(instruction, t_.from_words(instruction.getType(), phi_words_[&instruction]));
        } else if (instruction.isTerminator()) {
          leave(instruction);
        } else {
          t_.translate(instruction);
        }
      }
      t_.code.end_block();
    }
  }

  /// The value that a phi takes from the current block. A long phi is indexed, to stay linear.
  const Value* incoming(const PHINode& phi) {
    const BasicBlock* from = flow_.blocks[t_.block].source;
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
  void add_moves(const PHINode& phi, Moves& moves) {
    t_.current = &phi;
    const Parts from = t_.words(incoming(phi));
    const auto [entry, is_first_edge] = phi_words_.try_emplace(&phi);
    if (!phi.getType()->isPointerTy()) {
      if (is_first_edge) entry->second = t_.fresh_words(phi.getType());
      for (size_t i = 0; i < from.size(); ++i) moves.push_back({entry->second[i], from[i]});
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
    moves.push_back(
        {within_space(own), own.space == Space::generic ? from[0] : within_space(from[0])});
  }

  Moves moves_to(const BasicBlock* to) {
    const SaveAndRestore terminator(t_.current);
    Moves moves;
    for (const PHINode& phi : to->phis()) add_moves(phi, moves);
    erase_if(moves, [](const Move& move) { return move.from.is_undefined(); });
    for (Move& move : moves) move.from = t_.code.movable(move.from);
    return moves;
  }

  void go_to(const BasicBlock* to, bool may_fall_through) {
    if (is_backward(to)) {
      Moves moves = moves_to(to);
      t_.code.repeat(loop(to), moves);
    } else if (!may_fall_through || !is_next(to)) {
      t_.code.jump(label(to));
    }
  }

  void leave(const Instruction& terminator) {
    t_.mark_line(terminator);
    if (const auto* instruction = dyn_cast<ReturnInst>(&terminator))
      return return_from(t_, *instruction);
    // Without the exit, ptxas would see an edge to the next block, and misplace barriers.
    if (isa<UnreachableInst>(terminator)) return t_.code.emit({"exit"});
    const auto* assembly = dyn_cast<CallBrInst>(&terminator);
    Operand chosen;
    if (assembly != nullptr && assembly->isInlineAsm()) {
      chosen = jumping_assembly(t_, *assembly);
    } else if (!isa<BranchInst, SwitchInst>(terminator)) {
      t_.translate(terminator);
    }

    // The phis of a block that is still to come hold nothing yet, so they can be written before the
    // branch. Those of an earlier block may be wanted on the other edge.
    const Blocks targets = live_successors(terminator);
    for (const BasicBlock* to : targets) {
      if (!is_backward(to)) t_.code.move_forward(moves_to(to));
    }
    if (targets.size() == 1) return go_to(targets[0], true);
    const auto* branch = dyn_cast<BranchInst>(&terminator);
    if (branch != nullptr &&
        !all_of(targets, [&](const BasicBlock* to) { return is_backward(to); })) {
      return fork(t_.scalar(branch->getCondition()), targets[0], targets[1]);
    }

    edges_.clear();
    for (const BasicBlock* to : targets) {
      if (is_backward(to)) edges_[to] = t_.code.fresh_label();
    }
    if (branch != nullptr) {
      t_.code.jump_if(t_.scalar(branch->getCondition()), false, edge(targets[1]));
    } else if (assembly != nullptr) {
      dispatch(*assembly, chosen);
    } else {
      dispatch(cast<SwitchInst>(terminator));
    }
    for (const auto& [to, own_label] : edges_) {
      t_.code.place(own_label);
      go_to(to, false);
    }
  }

  /// A branch of which at least one edge goes forward.
  void fork(Operand condition, const BasicBlock* if_true, const BasicBlock* if_false) {
    const bool wanted = is_backward(if_true) || (!is_backward(if_false) && !is_next(if_true));
    const BasicBlock* taken = wanted ? if_true : if_false;
    const BasicBlock* other = wanted ? if_false : if_true;
    if (is_backward(taken)) {
      Moves moves = moves_to(taken);
      return t_.code.repeat_if(condition, wanted, loop(taken), moves, label(other), is_next(other));
    }
    if (other->getSinglePredecessor() != nullptr && other->getSingleSuccessor() == taken)
      anticipate_addresses(t_, *other);
    t_.code.jump_if(condition, wanted, label(taken));
    go_to(other, true);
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

  void dispatch(const CallBrInst& assembly, Operand chosen) {
    std::vector<Case> cases;
    IntegerType* number = Type::getInt32Ty(assembly.getContext());
    for (const BasicBlock* to : assembly.getIndirectDests())
      cases.emplace_back(ConstantInt::get(number, cases.size() + 1), to);
    search({&chosen, 1}, cases, edge(assembly.getDefaultDest()));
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
  const Flow flow_;
  DenseMap<const Instruction*, Parts> phi_words_;
  DenseMap<std::pair<const PHINode*, const BasicBlock*>, const Value*> long_phis_;
  MapVector<const BasicBlock*, Label> edges_;  ///< of the current terminator, where they have code
  DenseMap<const PHINode*, Provenance> learned_;
  bool guesses_ = true, guessed_wrong_ = false;
};

}  // namespace

void translate_blocks(Translator& t, const Function& function) {
  try {
    Walk(t, function).run();
  } catch (const TooLarge&) {
    t.fail("the function grows too large here; it may have {} MiB of PTX",
           most_function_bytes >> 20);
  }
}

}  // namespace warpmat::ptx
