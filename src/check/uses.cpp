#include "check/uses.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "check/assembly.h"
#include "check/marks.h"
#include "support/text.h"

namespace warpmat::check {
namespace {

using llvm::StringRef;

/// PTX says `.aligned` of what all lanes must run together, and implies it for `bar`.
bool is_aligned(StringRef name) {
  return name.contains(".aligned") || (name.starts_with("bar.") && !name.starts_with("bar.warp"));
}

bool names_matrix_family(StringRef opcode) {
  return llvm::any_of(
      std::array{"mma.", "wmma.", "ldmatrix.", "stmatrix.", "movmatrix.", "wgmma.mma_async.",
                 "v_mfma_", "v_smfmac_", "v_wmma_", "v_swmmac_"},
      [&](StringRef prefix) { return opcode.starts_with(prefix); });
}

/// The value for which a piece of assembly says `$N`, if that is all that it says.
const llvm::Value* value_named(const llvm::CallBase& call, std::string_view text) {
  const std::vector<unsigned> numbers = references_in(text);
  if (numbers.size() != 1 || text.find('+') != std::string_view::npos) return nullptr;
  const llvm::Type* returned = call.getType();
  const unsigned results =
      returned->isStructTy() ? returned->getStructNumElements() : !returned->isVoidTy();
  const unsigned index = numbers.front() - results;
  return index < call.arg_size() ? call.getArgOperand(index) : nullptr;
}

/// What all calls of one function or piece of assembly have in common.
struct Kind {
  Use use;
  std::string_view guard;
};

Use use_of(std::string_view name, std::vector<catalog::IntrinsicUse> rows,
           std::vector<std::string_view> written = {}) {
  struct Shared {
    std::string name;
    std::vector<catalog::IntrinsicUse> rows;
    std::vector<std::string_view> written;
  };
  const bool takes_warp = rows.empty() ? is_aligned(name) : rows.front().form->is_convergent();
  const auto shared =
      std::make_shared<Shared>(std::string(name), std::move(rows), std::move(written));
  return {.kind = shared,
          .name = shared->name,
          .rows = shared->rows,
          .written = shared->written,
          .takes_warp = takes_warp};
}

std::vector<Kind> kinds_in(const llvm::Value& callee, bool is_ptx) {
  std::vector<Kind> kinds;
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(&callee)) {
    for (Statement& statement : statements_in(assembly->getAsmString(), is_ptx)) {
      const StringRef opcode = statement.opcode;
      const bool is_matrix = names_matrix_family(opcode) && !opcode.contains('$');
      if (!is_matrix && !is_aligned(opcode) && !is_companion(opcode)) continue;
      std::vector<catalog::IntrinsicUse> rows;
      for (const catalog::Form* form : catalog::find_instruction(opcode))
        rows.push_back({form, nullptr});
      Use use = use_of(opcode, std::move(rows), std::move(statement.operands));
      use.is_misspelt = is_matrix && use.rows.empty();
      kinds.push_back({std::move(use), statement.guard});
    }
  } else if (StringRef name = callee.getName(); name.consume_front(mark_prefix)) {
    Use use = use_of(formatted("this {} of a tile", name.str()), {});
    use.takes_warp = use.is_mark = true;
    kinds.push_back({std::move(use)});
  } else if (name.starts_with("llvm.nvvm.") || name.starts_with("llvm.amdgcn.")) {
    Use use = use_of(name, catalog::find_intrinsic(name));
    if (!use.rows.empty()) use.name = use.rows.front().form->name;
    name.consume_front("llvm.nvvm.");
    if (!use.rows.empty() || use.takes_warp || is_companion(name))
      kinds.push_back({std::move(use)});
  }
  return kinds;
}

}  // namespace

bool is_companion(std::string_view opcode) {
  return opcode.starts_with("wgmma.") || opcode.starts_with("tcgen05.");
}

std::vector<Argument> Use::arguments(const catalog::IntrinsicUse& row) const {
  const catalog::Form& form = *row.form;
  std::vector<Argument> found;
  if (row.intrinsic != nullptr) {
    row.for_arguments([&](const catalog::Argument& argument, unsigned position) {
      if (argument.operand >= 0 && position < call->arg_size())
        found.push_back({&form.operands[argument.operand], call->getArgOperand(position)});
    });
    return found;
  }
  for (const auto [operand, text] : texts(form)) {
    const llvm::Value* value = value_named(*call, text);
    if (int32_t number = 0; !StringRef(text).getAsInteger(0, number)) {
      value = llvm::ConstantInt::getSigned(llvm::Type::getInt32Ty(call->getContext()), number);
    }
    if (value != nullptr && operand->kind != catalog::OperandKind::fragment) {
      found.push_back({operand, value});
    }
  }
  return found;
}

std::vector<Written> Use::texts(const catalog::Form& form) const {
  // A syntax is known by its length, unless another has the same.
  const auto fits = [&](const catalog::Syntax& syntax) {
    return syntax.operands.size() == written.size() &&
           StringRef(syntax.text).count(',') + 1 == written.size();
  };
  std::vector<Written> found;
  if (llvm::count_if(form.syntaxes, fits) != 1) return found;
  for (const auto [index, text] :
       llvm::zip(llvm::find_if(form.syntaxes, fits)->operands, written)) {
    found.push_back({&form.operands[index], text});
  }
  return found;
}

std::vector<Use> find_uses(llvm::Module& module) {
  const bool is_ptx = !module.getTargetTriple().isAMDGPU();
  llvm::DenseMap<const llvm::Value*, std::vector<Kind>> known;
  std::vector<Use> uses;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr) continue;
      const auto [entry, is_new] = known.try_emplace(call->getCalledOperand());
      if (is_new) entry->second = kinds_in(*call->getCalledOperand(), is_ptx);
      for (const Kind& kind : entry->second) {
        Use& use = uses.emplace_back(kind.use);
        use.call = call;
        use.guard = kind.guard.empty() ? nullptr : value_named(*call, kind.guard);
        // A predicate that the assembly computes itself may be anything.
        if (!kind.guard.empty() && use.guard == nullptr) use.takes_warp = false;
      }
    }
  }
  return uses;
}

}  // namespace warpmat::check
