#include "check/check.h"

#include <set>

#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Transforms/Utils/Local.h>

#include "check/divergence.h"
#include "check/marks.h"
#include "check/uniformity.h"
#include "support/llvm_ir.h"
#include "support/text.h"

namespace warpmat::check {
namespace {

using llvm::Instruction;
using llvm::Value;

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

/// One line of the input can be many calls, which have the same fault.
void drop_repeats(std::vector<Diagnostic>& findings) {
  std::set<std::tuple<std::string, int, int, std::string>> seen;
  std::erase_if(findings, [&](const Diagnostic& one) {
    return one.where.line > 0 &&
           !seen.emplace(one.where.file, one.where.line, one.where.column, one.message).second;
  });
}

/// The blocks that are not behind a constant condition, found when they are first asked for.
class LiveBlocks {
 public:
  bool has(Block block) {
    std::vector<Block> work{&block->getParent()->getEntryBlock()};
    while (!work.empty()) {
      const Block next = work.back();
      work.pop_back();
      if (live_.insert(next).second)
        llvm::append_range(work, live_successors(*next->getTerminator()));
    }
    return live_.contains(block);
  }

 private:
  llvm::DenseSet<Block> live_;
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
  LiveBlocks live;
  for (const Use& use : uses) {
    if (findings.errors.size() == most_findings) break;
    const llvm::Function* function = use.call->getFunction();
    if (!legal_kinds.contains({use.kind.get(), function})) {
      if (auto why = why_illegal(use, target_for(*function, target))) {
        if (live.has(use.call->getParent())) findings.errors.push_back(std::move(*why));
        continue;
      }
      if (takes_only_fragments(use)) legal_kinds.insert({use.kind.get(), function});
    }
    if (use.takes_warp) collectives.push_back({use.call, use.name, &use});
  }
  if (!collectives.empty() && findings.errors.size() < most_findings) {
    check_divergence(module, uses, target, std::move(collectives), with_warnings, findings);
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
