#include "ptx/prepare/prepare.h"

#include <llvm/IR/AutoUpgrade.h>
#include <llvm/IR/ConstantFold.h>
#include <llvm/Transforms/Utils/IntegerDivision.h>

#include "ptx/prepare/expand.h"
#include "ptx/unit.h"
#include "ptx/uses.h"
#include "support/llvm_ir.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

uint64_t reflected(const CallInst& call, const Options& options) {
  const Module& module = *call.getModule();
  const auto* text = call.arg_size() == 1
                         ? dyn_cast<GlobalVariable>(call.getArgOperand(0)->stripPointerCasts())
                         : nullptr;
  const auto* bytes = text != nullptr && text->hasInitializer()
                          ? dyn_cast<ConstantDataArray>(text->getInitializer())
                          : nullptr;
  if (bytes == nullptr || !bytes->isCString() || !call.getType()->isIntegerTy()) {
    fail({module.getModuleIdentifier()},
         "in function '{}': __nvvm_reflect takes one constant string, and returns an integer",
         call.getFunction()->getName().str());
  }
  const StringRef name = bytes->getAsCString();
  for (const auto& [given, value] : reverse(options.reflections)) {
    if (given == name) return value;
  }
  if (name == "__CUDA_ARCH") return 10 * info(options.target.chip).sm;
  const auto* flush =
      mdconst::dyn_extract_or_null<ConstantInt>(module.getModuleFlag("nvvm-reflect-ftz"));
  return name == "__CUDA_FTZ" && flush != nullptr ? flush->getLimitedValue() : 0;
}

Constant* folded(Instruction& instruction) {
  if (auto* phi = dyn_cast<PHINode>(&instruction))
    return dyn_cast_or_null<Constant>(phi->hasConstantValue());
  if (!all_of(instruction.operands(), IsaPred<Constant>)) return nullptr;
  const auto operand = [&](int i) { return cast<Constant>(instruction.getOperand(i)); };
  if (const auto* comparison = dyn_cast<CmpInst>(&instruction)) {
    return ConstantFoldCompareInstruction(comparison->getPredicate(), operand(0), operand(1));
  }
  if (isa<SelectInst>(instruction))
    return ConstantFoldSelectInstruction(operand(0), operand(1), operand(2));
  if (instruction.isCast())
    return ConstantFoldCastInstruction(instruction.getOpcode(), operand(0), instruction.getType());
  return instruction.isBinaryOp()
             ? ConstantFoldBinaryInstruction(instruction.getOpcode(), operand(0), operand(1))
             : nullptr;
}

/// Folds the answers on into the branches, so that code for other chips is never translated.
void answer_reflection(Function& reflect, const Options& options) {
  SmallVector<Instruction*> affected;
  const auto replace = [&](Instruction& instruction, Constant* value) {
    for (User* user : instruction.users()) affected.push_back(cast<Instruction>(user));
    instruction.replaceAllUsesWith(value);
  };
  for (User* user : make_early_inc_range(reflect.users())) {
    auto* call = dyn_cast<CallInst>(user);
    if (call == nullptr || call->getCalledOperand() != &reflect) continue;
    const uint64_t answer = reflected(*call, options);
    replace(*call, ConstantInt::get(call->getType(), answer, false, /*ImplicitTrunc=*/true));
    call->eraseFromParent();
  }
  while (!affected.empty()) {
    Instruction& next = *affected.pop_back_val();
    if (Constant* value = folded(next)) replace(next, value);
  }
}

/// A kernel's parameters cannot be written, so one that may be is copied. The copy is avoided where
/// possible: it is slow, and a tensor map works only where the host put it.
void copy_if_written(Argument& argument, const Target& target) {
  const bool has_address = !target.ptx || *target.ptx >= ptx_isa(7, 7);
  const bool is_constant = argument.getAttributes().hasAttribute("nvvm.grid_constant") ||
                           (argument.onlyReadsMemory() && argument.hasNoCaptureAttr());
  if ((is_constant && has_address) ||
      is_only_read(argument, has_address ? Reach::any_path : Reach::any_offsets))
    return;

  Function& kernel = *argument.getParent();
  Builder b(&kernel.getEntryBlock().front());
  Type* type = argument.getParamByValType();
  AllocaInst* copy = b.CreateAlloca(type);
  copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
  argument.replaceAllUsesWith(b.CreateAddrSpaceCast(copy, argument.getType()));
  const Align alignment = argument.getAttributes().getStackAlignment().value_or(std::max(
      kernel.getDataLayout().getABITypeAlign(type), argument.getParamAlign().valueOrOne()));
  const uint64_t bytes = kernel.getDataLayout().getTypeAllocSize(type);
  // Copied without a loop, it can stay in registers if it is not indexed.
  if (bytes > 0 && bytes <= most_parts) {
    b.CreateAlignedStore(
        b.CreateAlignedLoad(FixedVectorType::get(b.getInt8Ty(), bytes), &argument, alignment), copy,
        copy->getAlign());
  }
}

bool may_need_expanding(const Instruction& instruction) {
  if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    const Function* callee = call->getCalledFunction();
    return callee != nullptr && callee->isIntrinsic() && !callee->isTargetIntrinsic();
  }
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, VAArgInst>(instruction)) return true;
  return (instruction.isShift() || instruction.isIntDivRem() ||
          isa<SIToFPInst, UIToFPInst, FPToSIInst, FPToUIInst>(instruction)) &&
         is_wide(instruction);
}

/// An expansion goes lane by lane or limb by limb, so there must not be too many.
void check_size(const Instruction& instruction) {
  const auto check = [&](const Value* value) {
    const Type* type = value->getType();
    const auto* vector = dyn_cast<FixedVectorType>(type);
    const uint64_t lanes = vector != nullptr ? vector->getNumElements() : 1;
    if (type->isScalableTy() ||
        lanes * std::max(divideCeil(type->getScalarSizeInBits(), 64), 1U) > most_parts)
      fail_at(*instruction.getFunction(), &instruction, {.message = why_not_held(*type)});
  };
  check(&instruction);
  for (const Value* operand : instruction.operands()) check(operand);
}

bool expand(Instruction& instruction, int sm) {
  check_size(instruction);
  if (instruction.isIntDivRem() && instruction.getType()->isIntegerTy()) {
    auto* division = cast<BinaryOperator>(&instruction);
    const bool is_remainder = one_of(division->getOpcode(), Instruction::URem, Instruction::SRem);
    return is_remainder ? expandRemainder(division) : expandDivision(division);
  }
  Builder b(&instruction);
  Value* replacement = nullptr;
  if (auto* call = dyn_cast<IntrinsicInst>(&instruction)) {
    replacement = expand_memory(b, *call);
    if (replacement == nullptr) replacement = expand_masked(b, *call);
    if (replacement == nullptr) replacement = expand_vectors(b, *call);
    if (replacement == nullptr) replacement = expand_arithmetic(b, *call);
  } else if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
    replacement = expand_atomic(b, *update, sm);
  } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    replacement = expand_atomic(b, *exchange);
  } else if (auto* next_argument = dyn_cast<VAArgInst>(&instruction)) {
    replacement = expand_va_arg(b, *next_argument);
  }
  if (replacement == nullptr && is_wide(instruction)) replacement = expand_wide(b, instruction);
  if (replacement == nullptr) return false;
  // In code that is never reached, an instruction can be its own operand.
  if (!instruction.use_empty()) {
    instruction.replaceAllUsesWith(
        replacement != &instruction ? replacement : PoisonValue::get(instruction.getType()));
  }
  instruction.eraseFromParent();
  return true;
}

/// An expansion may split the entry block, after which an alloca there would no longer be static.
void hoist_allocas(Function& function) {
  BasicBlock& entry = function.getEntryBlock();
  for (Instruction& instruction : make_early_inc_range(drop_begin(entry))) {
    auto* alloca = dyn_cast<AllocaInst>(&instruction);
    if (alloca != nullptr && alloca->isStaticAlloca()) alloca->moveBefore(entry.begin());
  }
}

void expand_all(Function& function, int sm) {
  for (bool changed = true; std::exchange(changed, false);) {
    SmallVector<Instruction*> candidates;
    bool has_labels = false;
    for (BasicBlock& block : function) {
      for (Instruction& instruction : block) {
        if (may_need_expanding(instruction)) candidates.push_back(&instruction);
      }
      has_labels |= block.hasAddressTaken() || isa<IndirectBrInst>(block.back());
    }
    if (has_labels) number_labels(function);
    if (!candidates.empty() && candidates[0]->getParent()->isEntryBlock()) hoist_allocas(function);
    // From the end, so that splitting a block moves little.
    for (Instruction* instruction : reverse(candidates)) changed |= expand(*instruction, sm);
  }
}

}  // namespace

void prepare(Module& module, const Options& options) {
  UpgradeNVVMAnnotations(module);
  expand_constructors(module);
  for (Function& function : module) {
    if (!function.isDeclarationForLinker()) promote_variables(function);
  }
  for (const char* name : reflect_functions) {
    if (Function* reflect = module.getFunction(name)) answer_reflection(*reflect, options);
  }
  for (Function& function : module) {
    if (function.isDeclarationForLinker()) continue;
    expand_all(function, info(options.target.chip).sm);
    for (Argument& argument : function.args()) {
      if (is_kernel(function) && argument.hasByValAttr()) copy_if_written(argument, options.target);
    }
  }
}

}  // namespace warpmat::ptx
