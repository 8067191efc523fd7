#include "check/threads.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include "check/assembly.h"
#include "check/legality.h"

namespace warpmat::check {
namespace {

using enum Reading;
using llvm::StringRef;

Reading special_register(StringRef name) {
  return llvm::StringSwitch<Reading>(name)
      .Case("tid.x", thread_x)
      .Case("tid.y", thread_y)
      .Case("tid.z", thread_z)
      .Case("laneid", lane)
      .Case("ntid.x", block_x)
      .StartsWith("lanemask", own)
      .Default(agreed);
}

bool is_constant(const llvm::Value* value, int64_t number) {
  const auto* constant = llvm::dyn_cast_or_null<llvm::ConstantInt>(value);
  return constant != nullptr && constant->getValue().trySExtValue() == number;
}

Call classify_nvvm(const llvm::CallBase& call, StringRef name) {
  if (name.consume_front("read.ptx.sreg.")) return {special_register(name)};
  if (name.starts_with("elect.")) return {election};
  if (name.starts_with("shfl.sync.")) {
    const bool is_whole = name.contains(".idx.") && is_constant(call.getArgOperand(3), 31);
    return {is_whole ? broadcast : shuffle, call.getArgOperand(1), call.getArgOperand(2)};
  }
  const bool is_agreed =
      llvm::any_of(std::array{"vote.", "redux.", "activemask", "barrier", "match.all"},
                   [&](StringRef prefix) { return name.starts_with(prefix); });
  return {is_agreed ? agreed : call.onlyReadsMemory() ? computed : own};
}

Call classify_amdgcn(const llvm::CallBase& call, StringRef name) {
  if (name.consume_front("workitem.id.")) return {special_register(("tid." + name).str())};
  if (name.starts_with("mbcnt.")) {
    // The lane's number is mbcnt.hi(-1, mbcnt.lo(-1, 0)), or in a wave of 32 the inner part alone.
    const auto* inner = llvm::dyn_cast<llvm::CallBase>(call.getArgOperand(1));
    const bool counts_all = name == "mbcnt.lo"
                                ? is_constant(call.getArgOperand(1), 0)
                                : inner != nullptr && classify(*inner).reading == lane;
    return {counts_all && is_constant(call.getArgOperand(0), -1) ? lane : own};
  }
  if (name.starts_with("readfirstlane")) return {broadcast, call.getArgOperand(0)};
  if (name.starts_with("readlane"))
    return {broadcast, call.getArgOperand(0), call.getArgOperand(1)};
  if (name.starts_with("ds.bpermute")) return {shuffle, call.getArgOperand(1)};
  if (name.starts_with("ballot") || name.starts_with("wave.") || name.starts_with("s."))
    return {agreed};
  return {call.isConvergent() || !call.onlyReadsMemory() ? own : computed};
}

Call classify_assembly(const llvm::CallBase& call, const llvm::InlineAsm& assembly) {
  if (call.getModule()->getTargetTriple().isAMDGPU()) {
    return {assembly.getConstraintString().starts_with("=s") ? agreed : own};
  }
  const std::vector<Statement> statements = statements_in(assembly.getAsmString(), /*is_ptx=*/true);
  if (statements.size() == 1 && statements[0].opcode.starts_with("mov.") &&
      statements[0].operands.size() == 2) {
    if (StringRef name = statements[0].operands[1]; name.consume_front("%"))
      return {special_register(name)};
  }
  const auto is_own = [](const Statement& statement) {
    const StringRef opcode = statement.opcode;
    return opcode.contains("mma") || opcode.contains("matrix") || opcode.contains(".local") ||
           llvm::is_contained({"shfl", "elect", "atom", "mbarrier", "match", "tcgen05", "call"},
                              opcode.split('.').first) ||
           llvm::any_of(statement.operands, [](StringRef text) {
             return text.contains("%tid") || text.contains("%lane");
           });
  };
  return {llvm::any_of(statements, is_own) ? own : computed};
}

std::optional<std::array<int, 3>> sizes_in(const llvm::Function& function, StringRef attribute) {
  StringRef text = function.getFnAttribute(attribute).getValueAsString();
  if (text.empty()) return std::nullopt;
  std::array sizes{1, 1, 1};
  for (int& size : sizes) {
    if (text.empty()) break;
    StringRef word;
    std::tie(word, text) = text.split(',');
    if (word.trim().getAsInteger(10, size) || size < 1 || size > 1024) return std::nullopt;
  }
  return sizes;
}

}  // namespace

Call classify(const llvm::CallBase& call) {
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
    return classify_assembly(call, *assembly);
  }
  StringRef name = call.getCalledOperand()->getName();
  if (name.consume_front("llvm.nvvm.")) return classify_nvvm(call, name);
  if (name.consume_front("llvm.amdgcn.")) return classify_amdgcn(call, name);
  return {name.starts_with("llvm.") || name.starts_with("__nv") ? computed : own};
}

Threads::Threads(const llvm::Function& function, const Target& target)
    : wave(target_for(function, target).wave), size(sizes_in(function, "nvvm.reqntid")) {
  if (const llvm::MDNode* required = function.getMetadata("reqd_work_group_size")) {
    size = {1, 1, 1};
    for (const auto [extent, operand] : llvm::zip(*size, required->operands())) {
      const auto* number = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand);
      extent = number != nullptr ? std::max<int>(1, number->getLimitedValue(most)) : 1;
    }
  }
  if (const auto bound = size ? size : sizes_in(function, "nvvm.maxntid")) {
    most = std::min(most, (*bound)[0] * (*bound)[1] * (*bound)[2]);
  } else if (const auto range = sizes_in(function, "amdgpu-flat-work-group-size")) {
    most = (*range)[1];
  }
}

}  // namespace warpmat::check
