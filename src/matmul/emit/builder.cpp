#include "matmul/emit/builder.h"

#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Matchers.h>

#include "support/text.h"

namespace warpmat::matmul {

using namespace mlir;
using tile::Binary;

namespace {

constexpr int tensor_map_bytes = 128, tensor_map_alignment = 64, swizzle_alignment = 1024;
constexpr StringRef shared_name = "__warpmat_shared";

Type type_of(const KernelArgument& argument, const Product& product, const tile::Types& types) {
  using enum KernelArgument::Kind;
  if (one_of(argument.kind, allocation, pointer)) return types.pointer(Space::global);
  if (argument.kind != scalar) return types.integer(64);
  const Elem element = *find_elem(product.function.parameters[argument.parameter].type);
  return is_float(element) ? types.scalar(element) : types.integer(bits(element));
}

char constraint_for(Type type) {
  if (type.isF32()) return 'f';
  const int width = isa<LLVM::LLVMPointerType>(type) ? 64 : tile::Types::width(type);
  return width == 1 ? 'b' : width == 16 ? 'h' : width == 32 ? 'r' : 'l';
}

void forbid_unrolling(Operation* loop) {
  MLIRContext* context = loop->getContext();
  const auto hint =
      LLVM::LoopUnrollAttr::get(context, BoolAttr::get(context, true), {}, {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation",
                LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, hint, {}, {}, {}, {}, {}, {}, {},
                                              {}, {}, {}, {}));
}

}  // namespace

Int Int::pick(Int if_true, Int if_false) const {
  if (const std::optional holds = known()) return *holds != 0 ? if_true : if_false;
  return {*out_, out_->select(value_, if_true, if_false)};
}

Int Int::apply(Binary op, Int other) const {
  if (const std::optional second = other.known()) return apply(op, *second);
  return {*out_, out_->apply(op, value_, other.value_)};
}

Int Int::apply(Binary op, int64_t other) const {
  const std::optional first = known();
  const auto folded = [&](int64_t result, Type type) {
    return Int(*out_, out_->constant(result, type));
  };
  if (first && op == Binary::less) return folded(*first < other, out_->integer(1));
  if (first && op == Binary::equal) return folded(*first == other, out_->integer(1));
  if (first >= 0 && other > 0 && one_of(op, Binary::div, Binary::rem)) {
    return folded(op == Binary::div ? *first / other : *first % other, value_.getType());
  }
  return {*out_, out_->apply(op, value_, other)};
}

Builder Builder::for_kernel(Operation* module, const Product& product, const KernelLaunch& launch,
                            bool has_workspace, const Target& target, mlir::Location where) {
  MLIRContext* context = module->getContext();
  context->loadDialect<LLVM::LLVMDialect, scf::SCFDialect>();
  const tile::Types types(context);
  SmallVector<Type> parameters;
  for (const KernelArgument& one : product.arguments)
    parameters.push_back(type_of(one, product, types));
  if (has_workspace) parameters.push_back(types.pointer(Space::global));
  const int first_map = static_cast<int>(parameters.size());
  parameters.append(launch.tensor_maps.size(), types.pointer(Space::generic));

  OpBuilder ops = OpBuilder::atBlockEnd(&module->getRegion(0).front());
  auto kernel = LLVM::LLVMFuncOp::create(
      ops, where, launch.kernel,
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), parameters));
  kernel->setAttr("gpu.kernel", ops.getUnitAttr());
  kernel->setAttr("gpu.known_block_size",
                  ops.getDenseI32ArrayAttr({static_cast<int>(launch.threads), 1, 1}));
  for (unsigned i = first_map; i < parameters.size(); ++i) {
    context->getOrLoadDialect("nvvm");
    kernel->setAttr("nvvm.kernel", ops.getUnitAttr());
    kernel.setArgAttr(i, "llvm.byval", TypeAttr::get(array(types.integer(8), tensor_map_bytes)));
    kernel.setArgAttr(i, "llvm.align", ops.getI64IntegerAttr(tensor_map_alignment));
    kernel.setArgAttr(i, "nvvm.grid_constant", ops.getUnitAttr());
  }
  SmallVector<Attribute> hints;
  // It lets ptxas use every register, and tells it how many setmaxnreg has to deal out.
  if (launch.shared_bytes > 0 && vendor_of(target.chip) == Vendor::nvidia) {
    hints.push_back(ops.getStrArrayAttr({"nvvm.minctasm", "1"}));
  }
  if (launch.cluster > 1) {
    hints.push_back(ops.getStrArrayAttr({"nvvm.cluster_dim", formatted("{},1,1", launch.cluster)}));
  }
  kernel.setPassthroughAttr(ops.getArrayAttr(hints));
  ops.setInsertionPointToStart(kernel.addEntryBlock(ops));
  LLVM::ReturnOp::create(ops, where, ValueRange());
  return {kernel, target, first_map};
}

Builder::Builder(Operation* function, const Target& target, int first_map)
    : Emitter(function, target), function_(function), first_map_(first_map) {
  move_before(function->getRegion(0).front().getTerminator());
}

Value Builder::argument(int index) { return function_->getRegion(0).getArgument(index); }
Value Builder::tensor_map(int index) { return argument(first_map_ + index); }

Int Builder::number(const Number& number) {
  return of(number.is_known() ? i64(number.value) : argument(number.argument));
}

Value Builder::launch_value(std::string_view nvidia, std::string_view amd) {
  return at_entry([&] { return special_register(nvidia, amd); });
}

Int Builder::thread() {
  return of(thread_ ? thread_ : thread_ = launch_value("tid", "workitem.id"));
}
Int Builder::block() { return of(launch_value("ctaid", "workgroup.id")); }
Int Builder::blocks() { return of(launch_value("nctaid", {})); }

Value Builder::shared() {
  if (shared_) return shared_;
  Operation* module = function_->getParentOp();
  if (SymbolTable::lookupSymbolIn(module, shared_name) == nullptr) {
    OpBuilder ops = OpBuilder::atBlockBegin(&module->getRegion(0).front());
    LLVM::GlobalOp::create(ops, function_->getLoc(), array(integer(8), 0), /*isConstant=*/false,
                           LLVM::Linkage::External, shared_name, Attribute(), swizzle_alignment,
                           static_cast<unsigned>(Space::shared));
  }
  shared_ = at_entry([&] {
    return LLVM::AddressOfOp::create(builder(), function_->getLoc(), pointer(Space::shared),
                                     shared_name);
  });
  return shared_;
}

Int Builder::shared_address() {
  const Value start = shared();
  return of(at_entry([&] {
    return LLVM::PtrToIntOp::create(builder(), function_->getLoc(), integer(32), start);
  }));
}

Values Builder::loop(Int first, Int end, Int step, const Values& carried, Body body,
                     Unroll unroll) {
  auto loop = scf::ForOp::create(builder(), function_->getLoc(), first, end, step, carried);
  if (unroll == Unroll::never) forbid_unrolling(loop);
  const OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(loop.getBody());
  const auto arguments = loop.getRegionIterArgs();
  const Values next = body(of(loop.getInductionVar()), {arguments.begin(), arguments.end()});
  if (!carried.empty()) scf::YieldOp::create(builder(), loop.getLoc(), next);
  return {loop.getResults().begin(), loop.getResults().end()};
}

Values Builder::repeat(Int first, Int end, Values carried, Body body) {
  carried.push_back(first);
  const auto run = [&](OpBuilder& ops, mlir::Location where, ValueRange arguments) {
    const Int counter = of(arguments.back());
    const ValueRange given = arguments.drop_back();
    Values next = body(counter, {given.begin(), given.end()});
    next.push_back(counter + 1);
    scf::ConditionOp::create(ops, where, counter + 1 < end, next);
  };
  const auto go_on = [](OpBuilder& ops, mlir::Location where, ValueRange arguments) {
    scf::YieldOp::create(ops, where, arguments);
  };
  auto loop = scf::WhileOp::create(builder(), function_->getLoc(), ValueRange(carried).getTypes(),
                                   carried, run, go_on);
  forbid_unrolling(loop);
  const ValueRange results = loop.getResults().drop_back();
  return {results.begin(), results.end()};
}

void Builder::branch(Value condition, function_ref<void()> if_true, function_ref<void()> if_false) {
  auto both = scf::IfOp::create(builder(), function_->getLoc(), condition, /*withElseRegion=*/true);
  const OpBuilder::InsertionGuard guard(builder());
  builder().setInsertionPointToStart(both.thenBlock());
  if_true();
  builder().setInsertionPointToStart(both.elseBlock());
  if_false();
}

Value Builder::op(std::string_view name, const Values& operands, Type result) {
  return builder()
      .create(function_->getLoc(), builder().getStringAttr(name), operands, result)
      ->getResult(0);
}

Value Builder::is_above(Value left, Value right) {
  return LLVM::FCmpOp::create(builder(), function_->getLoc(), LLVM::FCmpPredicate::ogt, left,
                              right);
}

Value Builder::add(Value left, Value right) {
  if (left.getType().isInteger()) return apply(Binary::add, left, right);
  return LLVM::FAddOp::create(builder(), function_->getLoc(), left, right);
}

Value Builder::multiply_add(Value a, Value b, Value c) {
  return LLVM::FMAOp::create(builder(), function_->getLoc(), a, b, c);
}

Value Builder::broadcast(Value scalar, int count) {
  if (count == 1) return scalar;
  const mlir::Location where = function_->getLoc();
  const Value nothing = LLVM::PoisonOp::create(builder(), where, vector(scalar.getType(), count));
  const Value first = LLVM::InsertElementOp::create(builder(), where, nothing, scalar, i32(0));
  return LLVM::ShuffleVectorOp::create(builder(), where, first, nothing,
                                       SmallVector<int32_t>(count));
}

Value Builder::elementwise(Operation* op, const Values& operands, int count) {
  const Type own = op->getResult(0).getType();
  OperationState copy(op->getLoc(), op->getName(), operands, vector(own, count), op->getAttrs());
  for (auto [operand, type] : llvm::zip(copy.operands, op->getOperandTypes())) {
    operand = as(operand, vector(type, count));
  }
  if (Attribute value; count > 1 && matchPattern(op, m_Constant(&value))) {
    copy.attributes.set("value", DenseElementsAttr::get(VectorType::get(count, own), value));
  }
  const Type lowered = own.isIndex()                            ? integer(64)
                       : isa<FloatType>(own) && width(own) <= 8 ? integer(width(own))
                                                                : own;
  return as(builder().create(copy)->getResult(0), vector(lowered, count));
}

Values Builder::ptx(const std::string& text, const Values& inputs, ArrayRef<Type> results,
                    MutableArrayRef<Value> updated) {
  SmallVector<Type> outputs(ValueRange(updated).getTypes());
  outputs.append(results.begin(), results.end());
  std::string constraints;
  for (const Type type : outputs) constraints += {'=', constraint_for(type), ','};
  for (const Value input : inputs) constraints += {constraint_for(input.getType()), ','};
  Values arguments = inputs;
  for (const auto [i, value] : llvm::enumerate(updated)) {
    constraints += std::to_string(i) + ',';
    arguments.push_back(value);
  }
  const Values returned = call(text, constraints + "~{memory}", outputs, arguments);
  std::copy_n(returned.begin(), updated.size(), updated.begin());
  return {returned.begin() + updated.size(), returned.end()};
}

}  // namespace warpmat::matmul
