#include "driver/run_amd.h"

#include <map>

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "check/legality.h"
#include "check/report.h"
#include "support/error.h"

namespace warpmat::driver {
namespace {

using llvm::Value;

/// Builds what stands for one call, in front of it.
class Rewriter : llvm::IRBuilder<> {
 public:
  Rewriter(llvm::CallBase& call, const Target& target)
      : IRBuilder(&call), call_(call), target_(target) {}

  Value* matrix(const check::Use& use) {
    const catalog::IntrinsicUse& row =
        *llvm::find_if(use.rows, [&](const auto& one) { return is_meant(one); });
    std::map<const catalog::Operand*, Value*> given;
    for (const check::Argument& argument : use.arguments(row))
      given[argument.operand] = const_cast<Value*>(argument.value);

    const catalog::Operand& d = *row.form->result();
    std::vector<std::string> texts;
    std::vector<std::string> constraints(d.ptx_registers(), bits(d.type) == 64 ? "=l" : "=r");
    std::vector<Value*> inputs;
    for (const catalog::Operand& operand : row.form->operands) {
      Value* const value = given[&operand];
      if (operand.kind != catalog::OperandKind::fragment) {
        texts.push_back(std::to_string(value != nullptr ? number(value) : operand.legal.front()));
        continue;
      }
      std::vector<std::string> registers;
      for (int i = 0; i < operand.ptx_registers(); ++i) {
        registers.push_back(formatted("${}", &operand == &d ? i : constraints.size()));
        if (value == nullptr) continue;
        inputs.push_back(word(value, i, register_type(operand)));
        constraints.push_back(&operand == &d             ? std::to_string(i)
                              : bits(operand.type) == 64 ? "l"
                                                         : "r");
      }
      texts.push_back(formatted("{{{}}}", fmt::join(registers, ", ")));
    }

    const std::vector<llvm::Type*> results(d.ptx_registers(), register_type(d));
    Value* const all =
        assembly(results.size() > 1 ? llvm::StructType::get(Context, results) : results[0],
                 formatted("{} {};", row.form->name, fmt::join(texts, ", ")),
                 formatted("{}", fmt::join(constraints, ",")), inputs);
    return from_words(results.size(), [&](int i) {
      Value* const computed = results.size() > 1 ? CreateExtractValue(all, i) : all;
      if (!row.intrinsic->name.ends_with(".tied")) return computed;
      const uint32_t other_half =
          number(given[row.form->find("opsel")]) != 0 ? 0xffff : 0xffff'0000;
      return CreateOr(computed,
                      CreateAnd(word(given[row.form->find("c")], i, getInt32Ty()), other_half));
    });
  }

  /// For any other intrinsic, named without "llvm.amdgcn.". Null if it gives nothing.
  Value* other(llvm::StringRef name) {
    const auto is = [&](std::string_view stem) {
      return name == llvm::StringRef(stem) || name.starts_with(formatted("{}.", stem));
    };
    if (is("workitem.id")) return special(formatted("%tid.{}", name.back()));
    if (is("workgroup.id")) return special(formatted("%ctaid.{}", name.back()));
    if (is("wavefrontsize")) return getInt32(target_.wave);
    if (is("implicitarg.ptr"))
      return CreateIntToPtr(special("%implicit_arguments"), call_.getType());
    if (is("dispatch.ptr")) return CreateIntToPtr(special("%dispatch_packet"), call_.getType());
    if (is("mbcnt")) return lanes_below(name.ends_with("hi"));
    if (is("ds.bpermute")) return from_lane("permute", argument(1), CreateLShr(argument(0), 2));
    if (is("readlane")) return from_lane("readlane", argument(0), argument(1));
    if (is("readfirstlane")) {
      Value* const first =
          CreateBinaryIntrinsic(llvm::Intrinsic::cttz, ballot(getTrue()), getFalse());
      return from_lane("readlane", argument(0), CreateTrunc(first, getInt32Ty()));
    }
    if (is("ballot")) return CreateTrunc(ballot(argument(0)), call_.getType());
    if (name == "s.barrier" || name == "s.barrier.wait")
      return assembly(getVoidTy(), "barrier.sync 0;", "~{memory}", {});
    for (const auto& [amd, ptx] : {std::pair{"exp2", "ex2"},
                                   {"log", "lg2"},
                                   {"rcp", "rcp"},
                                   {"sqrt", "sqrt"},
                                   {"rsq", "rsqrt"}}) {
      if (name == formatted("{}.f32", amd))
        return assembly(getFloatTy(), formatted("{}.approx.ftz.f32 $0, $1;", ptx), "=f,f",
                        argument(0));
    }
    const std::array hints{"wave.barrier", "s.barrier.signal", "s.waitcnt", "s.wait",
                           "s.setprio",    "s.sleep",          "s.nop",     "sched",
                           "iglp.opt"};
    if (call_.getType()->isVoidTy() && llvm::any_of(hints, is)) return nullptr;
    throw Error(check::finding_at(
        call_, formatted("the simulator does not cover llvm.amdgcn.{}", name.str())));
  }

 private:
  Value* argument(unsigned index) const { return call_.getArgOperand(index); }
  static int number(const Value* value) {
    return static_cast<int>(llvm::cast<llvm::ConstantInt>(value)->getZExtValue());
  }
  llvm::Type* register_type(const catalog::Operand& operand) {
    return getIntNTy(bits(operand.type) == 64 ? 64 : 32);
  }

  /// Whether the call's constants pick this row of those that share its intrinsic.
  bool is_meant(const catalog::IntrinsicUse& row) const {
    const auto agrees = [&](const catalog::Argument& wanted, const llvm::Use& given) {
      const std::span legal = wanted.operand < 0 ? std::span(&wanted.constant, 1)
                                                 : row.form->operands[wanted.operand].legal;
      return legal.size() != 1 ||
             (llvm::isa<llvm::ConstantInt>(given) && number(given) == legal[0]);
    };
    return row.form->runs_on(target_) &&
           std::ranges::equal(row.intrinsic->arguments, call_.args(), agrees);
  }

  Value* assembly(llvm::Type* result, const std::string& text, const std::string& constraints,
                  llvm::ArrayRef<Value*> inputs) {
    std::vector<llvm::Type*> types;
    for (const Value* input : inputs) types.push_back(input->getType());
    return CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text,
                                           constraints, true),
                      inputs);
  }

  Value* special(const std::string& name) {
    return assembly(getInt32Ty(), formatted("mov.u32 $0, {};", name), "=r", {});
  }

  Value* ballot(Value* vote) {
    return assembly(getInt64Ty(), "amdgcn.ballot $0, $1;", "=l,r", CreateZExt(vote, getInt32Ty()));
  }

  unsigned size_of(llvm::Type* type) const { return call_.getDataLayout().getTypeSizeInBits(type); }

  /// Part `index` of any value, seen as integers of type `each`.
  Value* word(Value* value, int index, llvm::Type* each) {
    const unsigned size = size_of(value->getType());
    if (size <= size_of(each))
      return CreateZExt(CreateBitOrPointerCast(value, getIntNTy(size)), each);
    if (value->getType()->isPointerTy()) value = CreatePtrToInt(value, getIntNTy(size));
    return CreateExtractElement(
        CreateBitCast(value, llvm::FixedVectorType::get(each, size / size_of(each))), index);
  }

  /// The call's result, from its parts.
  Value* from_words(size_t count, llvm::function_ref<Value*(int)> part) {
    llvm::Type* const type = call_.getType();
    Value* const first = part(0);
    if (count == 1)
      return CreateBitOrPointerCast(CreateTrunc(first, getIntNTy(size_of(type))), type);
    Value* all = llvm::PoisonValue::get(llvm::FixedVectorType::get(first->getType(), count));
    for (size_t i = 0; i < count; ++i)
      all = CreateInsertElement(all, i == 0 ? first : part(static_cast<int>(i)), i);
    return type->isPointerTy() ? CreateIntToPtr(CreateBitCast(all, getIntNTy(size_of(type))), type)
                               : CreateBitCast(all, type);
  }

  Value* from_lane(std::string_view how, Value* value, Value* lane) {
    const unsigned size = size_of(value->getType());
    if (size > 32 && size % 32 != 0)
      throw Error(check::finding_at(call_, "the simulator moves only whole words between lanes"));
    return from_words((size + 31) / 32, [&](int i) {
      return assembly(getInt32Ty(), formatted("amdgcn.{} $0, $1, $2;", how), "=r,r,r",
                      {word(value, i, getInt32Ty()), lane});
    });
  }

  Value* lanes_below(bool in_upper_half) {
    Value* const lane = CreateZExt(special("%laneid"), getInt64Ty());
    Value* const below =
        CreateLShr(CreateSub(CreateShl(getInt64(1), lane), getInt64(1)), in_upper_half ? 32 : 0);
    Value* const counted = CreateAnd(CreateTrunc(below, getInt32Ty()), argument(0));
    return CreateAdd(CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, counted), argument(1));
  }

  llvm::CallBase& call_;
  const Target& target_;
};

void replace(llvm::CallBase& call, Value* with) {
  if (!call.getType()->isVoidTy()) call.replaceAllUsesWith(with);
  call.eraseFromParent();
}

void disguise_kernel(llvm::Function& kernel) {
  kernel.setCallingConv(llvm::CallingConv::PTX_Kernel);
  const llvm::MDNode* required = kernel.getMetadata("reqd_work_group_size");
  if (required == nullptr) return;
  std::vector<uint64_t> sizes;
  for (const llvm::MDOperand& size : required->operands()) {
    if (const auto* number = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(size))
      sizes.push_back(number->getLimitedValue());
  }
  kernel.addFnAttr("nvvm.reqntid", formatted("{}", fmt::join(sizes, ",")));
}

}  // namespace

Target disguise_as_nvidia(llvm::Module& module, Target target) {
  std::optional<int> wave;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    target = check::target_for(function, target);
    if (wave.value_or(target.wave) != target.wave) {
      fail({module.getModuleIdentifier()},
           "the simulator runs a module with one size of wave, and this has both");
    }
    wave = target.wave;
    if (function.hasKernelCallingConv()) disguise_kernel(function);
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm())
        throw Error(check::finding_at(*call, "the simulator does not read AMD's assembly"));
    }
  }
  for (const check::Use& use : check::find_uses(module)) {
    if (!use.rows.empty()) replace(*use.call, Rewriter(*use.call, target).matrix(use));
  }
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      if (llvm::getAtomicSyncScopeID(&instruction))
        llvm::setAtomicSyncScopeID(&instruction, llvm::SyncScope::System);
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      llvm::StringRef name = call != nullptr ? call->getCalledOperand()->getName() : "";
      if (name.consume_front("llvm.amdgcn.")) replace(*call, Rewriter(*call, target).other(name));
    }
  }
  return target;
}

}  // namespace warpmat::driver
