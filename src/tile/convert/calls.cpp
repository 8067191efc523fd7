// The two ways out of tile.call: straight to LLVM IR, and to the llvm dialect for MLIR's tools.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Error.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Target/LLVMIR/LLVMTranslationInterface.h>
#include <mlir/Target/LLVMIR/ModuleTranslation.h>

#include "tile/convert/stages.h"
#include "tile/convert/vendors.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

llvm::FunctionType* signature_of(CallOp op, LLVM::ModuleTranslation& translation) {
  const auto converted = [&](TypeRange types) {
    return llvm::map_to_vector(types, [&](Type type) { return translation.convertType(type); });
  };
  const auto results = converted(op.getResultTypes());
  llvm::LLVMContext& context = translation.getLLVMContext();
  llvm::Type* const returned = results.empty()       ? llvm::Type::getVoidTy(context)
                               : results.size() == 1 ? results.front()
                                                     : llvm::StructType::get(context, results);
  return llvm::FunctionType::get(returned, converted(op.getOperandTypes()), /*isVarArg=*/false);
}

/// Null if LLVM has no such intrinsic, or the constraints do not fit.
llvm::Value* callee_of(CallOp op, llvm::FunctionType* type, llvm::Module& module) {
  if (const std::optional<StringRef> constraints = op.getConstraints()) {
    if (llvm::errorToBool(llvm::InlineAsm::verify(type, *constraints))) return nullptr;
    return llvm::InlineAsm::get(type, op.getCallee(), *constraints, /*hasSideEffects=*/true);
  }
  llvm::Function* known = module.getFunction(op.getCallee());
  if (known != nullptr && known->getFunctionType() == type) return known;
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(op.getCallee());
  SmallVector<llvm::Type*> overloaded;
  if (!llvm::Intrinsic::getIntrinsicSignature(id, type, overloaded)) return nullptr;
  return llvm::Intrinsic::getOrInsertDeclaration(&module, id, overloaded);
}

class CallTranslation : public LLVMTranslationDialectInterface {
 public:
  using LLVMTranslationDialectInterface::LLVMTranslationDialectInterface;

  LogicalResult convertOperation(Operation* any, llvm::IRBuilderBase& builder,
                                 LLVM::ModuleTranslation& translation) const final {
    auto op = dyn_cast<CallOp>(any);
    if (!op) return failure();
    llvm::FunctionType* const type = signature_of(op, translation);
    llvm::Value* const callee = callee_of(op, type, *translation.getLLVMModule());
    if (callee == nullptr) {
      return op.emitError() << "LLVM cannot call " << op.getCalleeAttr() << " with these types";
    }
    llvm::Value* const all =
        builder.CreateCall(type, callee, translation.lookupValues(op.getArgs()));
    for (const OpResult result : op.getResults()) {
      translation.mapValue(result, op.getNumResults() == 1
                                       ? all
                                       : builder.CreateExtractValue(all, result.getResultNumber()));
    }
    return success();
  }
};

Operation* llvm_op_for(ImplicitLocOpBuilder& at, CallOp op) {
  const auto results = llvm::to_vector(op.getResultTypes());
  const Type returned = results.size() > 1
                            ? LLVM::LLVMStructType::getLiteral(op.getContext(), results)
                        : results.empty() ? Type()
                                          : results.front();
  if (const std::optional<StringRef> constraints = op.getConstraints()) {
    return LLVM::InlineAsmOp::create(at, returned, op.getArgs(), op.getCallee(), *constraints,
                                     /*has_side_effects=*/true, /*is_align_stack=*/false,
                                     LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  }
  if (!returned) return LLVM::CallIntrinsicOp::create(at, op.getCalleeAttr(), op.getArgs());
  return LLVM::CallIntrinsicOp::create(at, returned, op.getCalleeAttr(), op.getArgs());
}

}  // namespace

void register_call_translation(DialectRegistry& registry) {
  registry.addExtension(
      +[](MLIRContext*, TileDialect* dialect) { dialect->addInterfaces<CallTranslation>(); });
}

void spell_out_calls(Operation* module, const Target& target) {
  for (Operation* op : ops_in<CallOp>(module)) {
    ImplicitLocOpBuilder at(op->getLoc(), op);
    Operation* call = llvm_op_for(at, cast<CallOp>(op));
    for (OpResult result : op->getResults()) {
      const Value all = call->getResult(0);
      result.replaceAllUsesWith(
          op->getNumResults() == 1
              ? all
              : LLVM::ExtractValueOp::create(at, all, result.getResultNumber()).getResult());
    }
    op->erase();
  }
  raise_to_vendor_ops(module, target);
}

}  // namespace warpmat::tile
