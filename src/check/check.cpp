#include "check/check.h"

#include <deque>
#include <functional>
#include <set>

#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Transforms/Utils/Local.h>

#include "check/legality.h"
#include "check/marks.h"
#include "check/report.h"
#include "check/witness.h"
#include "support/text.h"

namespace warpmat::check {
namespace {

using llvm::Instruction;
using llvm::Value;

/// Of errors, and of warnings. Writing one can take as long as the function is.
constexpr size_t most_findings = 20;

/// Something that a whole warp must run, with the same values for some operands.
struct Collective {
  const llvm::CallBase* call;
  std::string_view name;
  const Use* use = nullptr;  ///< null for a call of a function that has one
  bool is_certain = true;    ///< false for a call that may or may not reach one
};

using NamedValue = std::pair<std::string, const Value*>;

std::vector<NamedValue> uniform_operands(const Use& use) {
  std::vector<NamedValue> found;
  if (use.guard != nullptr) found.emplace_back("predicate", use.guard);
  if (use.is_mark) {
    for (const Value* value : llvm::reverse(use.call->args())) found.emplace_back("address", value);
  }
  if (use.rows.empty() ||
      llvm::none_of(use.rows.front().form->operands, std::mem_fn(&catalog::Operand::uniform))) {
    return found;
  }
  for (const auto& [operand, value] : use.arguments(use.rows.front())) {
    if (!operand->uniform) continue;
    const bool is_address = operand->kind == catalog::OperandKind::address;
    found.emplace_back(is_address ? "address" : formatted("operand {}", operand->name), value);
  }
  return found;
}

/// Then no value that a call passes can make it illegal where another call of its kind is legal.
bool takes_only_fragments(const Use& use) {
  if (use.rows.size() != 1) return false;
  const auto [form, intrinsic] = use.rows.front();
  const auto is_fragment = [](const catalog::Operand& operand) {
    return operand.kind == catalog::OperandKind::fragment;
  };
  const auto is_constant = [](const catalog::Argument& argument) { return argument.operand < 0; };
  return llvm::all_of(form->operands, is_fragment) &&
         (intrinsic == nullptr || llvm::none_of(intrinsic->arguments, is_constant));
}

/// A loop that the lowering wrote twice has each of its faults twice.
void drop_repeats(std::vector<Diagnostic>& findings) {
  std::set<std::tuple<std::string, int, int, std::string>> seen;
  std::erase_if(findings, [&](const Diagnostic& one) {
    return one.where.line > 0 &&
           !seen.emplace(one.where.file, one.where.line, one.where.column, one.message).second;
  });
}

class DivergenceCheck {
 public:
  DivergenceCheck(const llvm::Module& module, llvm::ArrayRef<Use> uses, const Target& target,
                  bool with_warnings, Findings& findings)
      : uniformity_(module, uses, target),
        prover_(uniformity_),
        with_warnings_(with_warnings),
        findings_(findings) {}

  void run(std::vector<Collective> collectives) {
    llvm::DenseSet<std::pair<const llvm::Function*, int>> followed;
    for (size_t i = 0; i < collectives.size() && findings_.errors.size() < most_findings; ++i) {
      const Collective one = collectives[i];
      check_lanes(one);
      if (one.use != nullptr) {
        check_block_size(*one.use);
        check_operands(*one.use);
      }
      const llvm::Function& function = *one.call->getFunction();
      if (function.use_empty()) continue;
      const bool is_certain =
          one.is_certain && uniformity_.context(function).flow.always_runs(one.call->getParent());
      if (!followed.insert({&function, is_certain}).second) continue;
      for (const llvm::User* user : function.users()) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
        if (call == nullptr || call->getCalledFunction() != &function) continue;
        names_.push_back(formatted("the call of '{}', which uses the matrix unit or a barrier,",
                                   function.getName().str()));
        collectives.push_back({call, names_.back(), nullptr, is_certain});
      }
    }
  }

 private:
  void check_lanes(const Collective& collective) {
    const Block block = collective.call->getParent();
    const llvm::ArrayRef<const Instruction*> splits = uniformity_.splits_before(block);
    if (splits.empty() || !seen_.insert({block, collective.is_certain}).second) return;
    const std::optional<Witness> proof =
        collective.is_certain ? prover_.split_at(block) : std::nullopt;
    if (proof) {
      Diagnostic& error = findings_.errors.emplace_back(finding_at(
          *collective.call,
          formatted("{} needs the whole warp, but thread {} reaches it without thread {}",
                    collective.name, proof->thread, proof->other)));
      explain(error, llvm::is_contained(splits, proof->branch) ? proof->branch : splits.back(),
              *proof, *block->getParent());
    } else if (wants_warning(splits.back())) {
      explain(findings_.warnings.emplace_back(
                  finding_at(*collective.call,
                             formatted("{} needs the whole warp, but some lanes may not reach it",
                                       collective.name))),
              splits.back());
    }
  }

  /// A barrier does not wait for the lanes that a block lacks, but the matrix unit reads them.
  void check_block_size(const Use& use) {
    const llvm::Function& function = *use.call->getFunction();
    const auto& [flow, threads] = uniformity_.context(function);
    const bool has_partial_warp = threads.most % threads.wave != 0;
    if (!has_partial_warp || (use.rows.empty() && !use.is_mark)) return;
    const bool runs_it =
        threads.most < threads.wave || (threads.size && flow.always_runs(use.call->getParent()));
    if (!runs_it || !too_small_.insert(&function).second) return;
    findings_.errors.push_back(finding_at(
        *use.call, formatted("{} needs the whole warp, which has {} lanes on this chip, but a "
                             "block of '{}' has {} threads",
                             use.name, threads.wave, function.getName().str(), threads.most)));
  }

  void check_operands(const Use& collective) {
    const Block block = collective.call->getParent();
    const std::vector<NamedValue> operands = uniform_operands(collective);
    const NamedValue* doubtful = nullptr;
    for (const NamedValue& operand : operands) {
      const auto& [name, value] = operand;
      if (!uniformity_.varies(value)) continue;
      if (const std::optional<Witness> proof = prover_.difference_in(value, block)) {
        Diagnostic& error = findings_.errors.emplace_back(finding_at(
            *collective.call, formatted("the {} of {} must be the same in the whole warp, but "
                                        "differs between threads {} and {}",
                                        name, collective.name, proof->thread, proof->other)));
        return explain(error, value, *proof, *block->getParent());
      }
      if (doubtful == nullptr) doubtful = &operand;
    }
    if (doubtful != nullptr && wants_warning(doubtful->second)) {
      explain(
          findings_.warnings.emplace_back(finding_at(
              *collective.call,
              formatted("the {} of {} must be the same in the whole warp, but may differ by lane",
                        doubtful->first, collective.name))),
          doubtful->second);
    }
  }

  /// One is enough for each cause.
  bool wants_warning(const Value* cause) {
    return with_warnings_ && findings_.warnings.size() < most_findings &&
           warned_.insert(cause).second;
  }

  /// Adds the chain of causes, from `value` back to what differs by its nature.
  void explain(Diagnostic& finding, const Value* value) const {
    constexpr size_t most_links = 8;
    std::vector<const Value*> chain;
    for (; value != nullptr; value = uniformity_.cause(value)) chain.push_back(value);
    if (chain.size() > most_links)
      chain.erase(chain.begin() + most_links / 2, chain.end() - most_links / 2);
    for (const Value* link : chain) {
      const auto* instruction = llvm::dyn_cast<Instruction>(link);
      Note note = note_on(*link, link == chain.back() ? "this is where lanes begin to differ"
                                 : instruction != nullptr && instruction->isTerminator()
                                     ? "this branch parts the lanes"
                                     : "this value differs by lane");
      // One line of the input can be several instructions.
      const Location& before = finding.notes.empty() ? finding.where : finding.notes.back().where;
      const bool repeats = note.where.line > 0 && note.where.line == before.line;
      if (repeats && link == chain.back() && !finding.notes.empty()) finding.notes.pop_back();
      if (!repeats || link == chain.back()) finding.notes.push_back(std::move(note));
    }
  }

  void explain(Diagnostic& error, const Value* value, Witness proof,
               const llvm::Function& function) const {
    explain(error, value);
    const Threads& threads = uniformity_.context(function).threads;
    if (!threads.size && proof.thread >= threads.wave) {
      error.notes.push_back(
          {.message = "if no block has that many threads, declare the block's size"});
    }
  }

  Uniformity uniformity_;
  Prover prover_;
  bool with_warnings_;
  Findings& findings_;
  llvm::DenseSet<std::pair<Block, int>> seen_;
  llvm::DenseSet<const Value*> warned_, too_small_;
  std::deque<std::string> names_;
};

class Verdicts : public llvm::AssemblyAnnotationWriter {
 public:
  explicit Verdicts(const Uniformity& uniformity) : uniformity_(uniformity) {}

  void emitBasicBlockStartAnnot(Block block, llvm::formatted_raw_ostream& out) override {
    if (!uniformity_.splits_before(block).empty()) out << "  ; some lanes may be missing\n";
  }

  void printInfoComment(const Value& value, llvm::formatted_raw_ostream& out) override {
    const auto* instruction = llvm::dyn_cast<Instruction>(&value);
    if (instruction == nullptr) return;
    const bool is_choice = instruction->isTerminator() && instruction->getNumSuccessors() > 1;
    if (value.getType()->isVoidTy() && !is_choice) return;
    out << (uniformity_.varies(&value) ? "  ; divergent" : "  ; uniform");
    if (const llvm::DebugLoc& line = instruction->getDebugLoc()) out << ", line " << line.getLine();
  }

 private:
  const Uniformity& uniformity_;
};

}  // namespace

Findings inspect(llvm::Module& module, const Target& target, bool with_warnings) {
  Findings findings;
  std::vector<Collective> collectives;
  const std::vector<Use> uses = find_uses(module);
  llvm::DenseSet<std::pair<const void*, const llvm::Function*>> legal_kinds;
  for (const Use& use : uses) {
    if (findings.errors.size() == most_findings) break;
    const llvm::Function* function = use.call->getFunction();
    if (!legal_kinds.contains({use.kind.get(), function})) {
      if (auto why = why_illegal(use, target_for(*function, target))) {
        findings.errors.push_back(std::move(*why));
        continue;
      }
      if (takes_only_fragments(use)) legal_kinds.insert({use.kind.get(), function});
    }
    if (use.takes_warp) collectives.push_back({use.call, use.name, &use});
  }
  if (!collectives.empty() && findings.errors.size() < most_findings) {
    DivergenceCheck(module, uses, target, with_warnings, findings).run(std::move(collectives));
  }
  drop_repeats(findings.errors);
  drop_repeats(findings.warnings);
  return findings;
}

std::string describe_uniformity(llvm::Module& module, const Target& target) {
  const Uniformity uniformity(module, find_uses(module), target);
  Verdicts verdicts(uniformity);
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) function.print(out, &verdicts);
  }
  return text;
}

void remove_marks(llvm::Module& module) {
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (!function.getName().starts_with(mark_prefix)) continue;
    llvm::SmallVector<llvm::WeakTrackingVH> arguments;
    for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
      auto* call = llvm::cast<llvm::CallBase>(user);
      llvm::append_range(arguments,
                         llvm::map_range(call->args(), [](llvm::Use& use) { return use.get(); }));
      call->eraseFromParent();
    }
    function.eraseFromParent();
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(arguments);
  }
}

}  // namespace warpmat::check
