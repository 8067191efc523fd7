// The two ways out of the ops that tiles are lowered to: straight to LLVM IR, and to the llvm
// dialect for MLIR's own tools.
#include <llvm/ADT/TypeSwitch.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Error.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Target/LLVMIR/LLVMTranslationInterface.h>
#include <mlir/Target/LLVMIR/ModuleTranslation.h>

#include "check/marks.h"
#include "tile/convert/stages.h"
#include "tile/convert/vendors.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

llvm::FunctionType* signature_of(Operation* call, LLVM::ModuleTranslation& translation) {
  const auto converted = [&](TypeRange types) {
    return llvm::map_to_vector<16>(types, [&](Type type) { return translation.convertType(type); });
  };
  const auto results = converted(call->getResultTypes());
  llvm::LLVMContext& context = translation.getLLVMContext();
  llvm::Type* const returned = results.empty()       ? llvm::Type::getVoidTy(context)
                               : results.size() == 1 ? results.front()
                                                     : llvm::StructType::get(context, results);
  return llvm::FunctionType::get(returned, converted(call->getOperandTypes()), /*isVarArg=*/false);
}

/// Null if LLVM has no such intrinsic.
llvm::FunctionCallee callee_of(CallOp op, llvm::FunctionType* type, llvm::Module& module) {
  const StringRef name = op.getCallee();
  if (name.starts_with(check::mark_prefix) && op.getNumResults() == 0) {
    return module.getOrInsertFunction(
        name, llvm::FunctionType::get(type->getReturnType(), /*isVarArg=*/true));
  }
  llvm::Function* known = module.getFunction(name);
  if (known != nullptr && known->getFunctionType() == type) return known;
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID(name);
  SmallVector<llvm::Type*> overloaded;
  if (!llvm::Intrinsic::getIntrinsicSignature(id, type, overloaded)) return nullptr;
  return llvm::Intrinsic::getOrInsertDeclaration(&module, id, overloaded);
}

/// Null if the constraints do not fit.
llvm::FunctionCallee callee_of(AssemblyOp op, llvm::FunctionType* type, llvm::Module& /*module*/) {
  if (llvm::errorToBool(llvm::InlineAsm::verify(type, op.getConstraints()))) return nullptr;
  return {type, llvm::InlineAsm::get(type, op.getText(), op.getConstraints(),
                                     /*hasSideEffects=*/true)};
}

/// What the calls of one translation have called. Finding it takes longer than making the call.
struct Callees : StateStackFrameBase<Callees> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Callees)

  DenseMap<std::tuple<Attribute, Attribute, llvm::FunctionType*>, llvm::FunctionCallee> known;

  static Callees& of(LLVM::ModuleTranslation& translation) {
    Callees* found = nullptr;
    (void)translation.stackWalk<Callees>([&](Callees& frame) {
      found = &frame;
      return WalkResult::interrupt();
    });
    if (found != nullptr) return *found;
    translation.stackPush<Callees>();
    return of(translation);
  }
};

void map_parts(llvm::Value* whole, ValueRange parts, llvm::IRBuilderBase& builder,
               LLVM::ModuleTranslation& translation) {
  const bool is_vector = whole->getType()->isVectorTy();
  for (const auto [i, part] : llvm::enumerate(parts)) {
    translation.mapValue(part, is_vector ? builder.CreateExtractElement(whole, i)
                                         : builder.CreateExtractValue(whole, i));
  }
}

template <class Call>
LogicalResult translate_call(Call op, StringAttr name, StringAttr constraints,
                             llvm::IRBuilderBase& builder, LLVM::ModuleTranslation& translation) {
  llvm::FunctionType* const type = signature_of(op, translation);
  llvm::FunctionCallee& callee = Callees::of(translation).known[{name, constraints, type}];
  if (!callee) callee = callee_of(op, type, *translation.getLLVMModule());
  if (!callee) return op.emitError() << "LLVM cannot call " << name << " with these types";
  llvm::Value* const all = builder.CreateCall(callee, translation.lookupValues(op.getArgs()));
  if (op.getNumResults() == 1) {
    translation.mapValue(op.getResult(0), all);
  } else {
    map_parts(all, op.getResults(), builder, translation);
  }
  return success();
}

LogicalResult translate_op(CallOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  return translate_call(op, op.getCallee(), {}, builder, translation);
}

LogicalResult translate_op(AssemblyOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  return translate_call(op, op.getText(), op.getConstraints(), builder, translation);
}

LogicalResult translate_op(JoinOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  llvm::Value* whole = llvm::PoisonValue::get(translation.convertType(op.getType()));
  for (const auto [i, part] : llvm::enumerate(translation.lookupValues(op.getParts()))) {
    whole = whole->getType()->isVectorTy() ? builder.CreateInsertElement(whole, part, i)
                                           : builder.CreateInsertValue(whole, part, i);
  }
  translation.mapValue(op, whole);
  return success();
}

LogicalResult translate_op(SplitOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  map_parts(translation.lookupValue(op.getWhole()), op.getParts(), builder, translation);
  return success();
}

template <class Access>
llvm::Value* address_of(Access op, llvm::IRBuilderBase& builder,
                        LLVM::ModuleTranslation& translation) {
  llvm::Value* const pointer = translation.lookupValue(op.getPointer());
  return op.getOffset() == 0 ? pointer
                             : builder.CreatePtrAdd(pointer, builder.getInt64(op.getOffset()));
}

LogicalResult translate_op(ReadOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  translation.mapValue(op, builder.CreateAlignedLoad(translation.convertType(op.getType()),
                                                     address_of(op, builder, translation),
                                                     llvm::MaybeAlign(op.getAlignment())));
  return success();
}

LogicalResult translate_op(WriteOp op, llvm::IRBuilderBase& builder,
                           LLVM::ModuleTranslation& translation) {
  builder.CreateAlignedStore(translation.lookupValue(op.getValue()),
                             address_of(op, builder, translation),
                             llvm::MaybeAlign(op.getAlignment()));
  return success();
}

class ToLLVM : public LLVMTranslationDialectInterface {
 public:
  using LLVMTranslationDialectInterface::LLVMTranslationDialectInterface;

  LogicalResult convertOperation(Operation* any, llvm::IRBuilderBase& builder,
                                 LLVM::ModuleTranslation& translation) const final {
    return TypeSwitch<Operation*, LogicalResult>(any)
        .Case<CallOp, AssemblyOp, ReadOp, WriteOp, JoinOp, SplitOp>(
            [&](auto op) { return translate_op(op, builder, translation); })
        .Default(failure());
  }
};

Value index_of(ImplicitLocOpBuilder& at, size_t i) {
  return LLVM::ConstantOp::create(at, at.getI32Type(), i);
}

void replace_parts(ImplicitLocOpBuilder& at, Value whole, ResultRange parts) {
  for (OpResult part : parts) {
    const unsigned i = part.getResultNumber();
    part.replaceAllUsesWith(
        isa<VectorType>(whole.getType())
            ? LLVM::ExtractElementOp::create(at, whole, index_of(at, i)).getResult()
            : LLVM::ExtractValueOp::create(at, whole, i).getResult());
  }
}

/// Null for nothing.
Type returned_by(Operation* call) {
  const auto results = llvm::to_vector(call->getResultTypes());
  if (results.size() > 1) return LLVM::LLVMStructType::getLiteral(call->getContext(), results);
  return results.empty() ? Type() : results.front();
}

void replace_call(ImplicitLocOpBuilder& at, Operation* ours, Operation* theirs) {
  if (ours->getNumResults() > 1) return replace_parts(at, theirs->getResult(0), ours->getResults());
  ours->replaceAllUsesWith(theirs);
}

void spell_out(ImplicitLocOpBuilder& at, CallOp op) {
  const Type returned = returned_by(op);
  replace_call(at, op,
               returned ? LLVM::CallIntrinsicOp::create(at, returned, op.getCallee(), op.getArgs())
                        : LLVM::CallIntrinsicOp::create(at, op.getCallee(), op.getArgs()));
}

void spell_out(ImplicitLocOpBuilder& at, AssemblyOp op) {
  replace_call(at, op,
               LLVM::InlineAsmOp::create(at, returned_by(op), op.getArgs(), op.getText().getValue(),
                                         op.getConstraints().getValue(), /*has_side_effects=*/true,
                                         /*is_align_stack=*/false, LLVM::TailCallKind::None,
                                         LLVM::AsmDialectAttr(), ArrayAttr()));
}

void spell_out(ImplicitLocOpBuilder& at, JoinOp op) {
  Value whole = LLVM::PoisonOp::create(at, op.getType());
  for (const auto [i, part] : llvm::enumerate(op.getParts())) {
    whole = isa<VectorType>(op.getType())
                ? LLVM::InsertElementOp::create(at, whole, part, index_of(at, i)).getResult()
                : LLVM::InsertValueOp::create(at, whole, part, i).getResult();
  }
  op.replaceAllUsesWith(whole);
}

void spell_out(ImplicitLocOpBuilder& at, SplitOp op) {
  replace_parts(at, op.getWhole(), op.getParts());
}

template <class Access>
Value address_of(ImplicitLocOpBuilder& at, Access op) {
  if (op.getOffset() == 0) return op.getPointer();
  const Value offset = LLVM::ConstantOp::create(at, at.getI64Type(), op.getOffset());
  return LLVM::GEPOp::create(at, op.getPointer().getType(), at.getI8Type(), op.getPointer(),
                             ValueRange(offset));
}

void spell_out(ImplicitLocOpBuilder& at, ReadOp op) {
  op->replaceAllUsesWith(
      LLVM::LoadOp::create(at, op.getType(), address_of(at, op), op.getAlignment()));
}

void spell_out(ImplicitLocOpBuilder& at, WriteOp op) {
  LLVM::StoreOp::create(at, op.getValue(), address_of(at, op), op.getAlignment());
}

}  // namespace

void register_tile_translation(DialectRegistry& registry) {
  registry.addExtension(
      +[](MLIRContext*, TileDialect* dialect) { dialect->addInterfaces<ToLLVM>(); });
}

void leave_tile_dialect(Operation* module, const Target& target) {
  for (Operation* any : ops_in(module, is_lowered)) {
    ImplicitLocOpBuilder at(any->getLoc(), any);
    TypeSwitch<Operation*>(any).Case<CallOp, AssemblyOp, ReadOp, WriteOp, JoinOp, SplitOp>(
        [&](auto op) { spell_out(at, op); });
    any->erase();
  }
  raise_to_vendor_ops(module, target);
}

}  // namespace warpmat::tile
