#include "check/divergence.h"

#include <deque>
#include <functional>

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "check/report.h"
#include "check/witness.h"
#include "support/text.h"

namespace warpmat::check {
namespace {

using llvm::Instruction;
using llvm::Value;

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
        threads.most < threads.wave || (threads.size && function.hasKernelCallingConv() &&
                                        flow.always_runs(use.call->getParent()));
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

}  // namespace

void check_divergence(const llvm::Module& module, llvm::ArrayRef<Use> uses, const Target& target,
                      std::vector<Collective> collectives, bool with_warnings, Findings& findings) {
  DivergenceCheck(module, uses, target, with_warnings, findings).run(std::move(collectives));
}

}  // namespace warpmat::check
