// A function of linalg ops is run on symbols: first to learn what each buffer holds at its end,
// then backwards from one element of each result, which gives the epilogue and the two factors.
#include "matmul/read/read.h"

#include <deque>
#include <map>

#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/dialect/dialect.h"

namespace warpmat::matmul {
namespace {

using namespace mlir;
using linalg::LinalgOp;

/// It bounds the depth of the recursion as well as the code that is made.
constexpr int most_steps = 1000;

/// The axis that runs along each dimension. Where there is none, the index is 0.
using Indices = SmallVector<std::optional<Axis>, 4>;

/// What a tensor or a memref holds: a parameter, an op's result, or nothing yet.
struct Contents {
  Value shaped;
  int parameter = -1;
  LinalgOp op;
  unsigned result = 0;
  SmallVector<const Contents*> operands;  ///< null for scalars
  std::optional<Indices> axes;            ///< set if it depends on the product
};

bool is_product(Operation* op) { return isa<linalg::MatmulOp, linalg::BatchMatmulOp>(op); }
bool is_named(Operation* op, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, op->getName().getStringRef());
}

std::string text_of(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

template <class... Args>
[[noreturn]] void reject(mlir::Location where, fmt::format_string<Args...> format,
                         Args&&... arguments) {
  fail(tile::place_of(where), format, std::forward<Args>(arguments)...);
}

Indices indices_of(AffineMap map, const Indices& loops) {
  Indices indices;
  for (const AffineExpr result : map.getResults()) {
    const auto loop = dyn_cast<AffineDimExpr>(result);
    indices.push_back(loop ? loops[loop.getPosition()] : std::nullopt);
  }
  return indices;
}

Indices loops_of(AffineMap map, const Indices& indices) {
  Indices loops(map.getNumDims());
  for (const auto [result, index] : llvm::zip(map.getResults(), indices)) {
    if (const auto loop = dyn_cast<AffineDimExpr>(result)) loops[loop.getPosition()] = index;
  }
  return loops;
}

class Reader {
 public:
  Reader(FunctionOpInterface function, LinalgOp product) : function_(function), product_(product) {
    if (isa<linalg::BatchMatmulOp>(product)) product_loops_.emplace_back(Axis::batch);
    product_loops_.append({Axis::m, Axis::n, Axis::k});
    problem().where = tile::place_of(product.getLoc());
    described().function.name = function.getName().str();
  }

  Reading read() && {
    for (const BlockArgument argument : function_.getArguments()) {
      const int parameter = add_parameter(argument);
      if (isa<ShapedType>(argument.getType())) hold({argument, parameter});
    }
    for (Operation& op : function_.front().without_terminator()) run(op);

    std::vector<std::pair<int, const Contents*>> results;
    for (const BlockArgument argument : function_.getArguments()) {
      const Contents* last = current_.lookup(argument);
      if (last != nullptr && last->op) results.emplace_back(argument.getArgNumber(), last);
    }
    for (const Value returned : function_.front().getTerminator()->getOperands()) {
      if (!isa<RankedTensorType>(returned.getType())) {
        reject(function_.getLoc(), "a product's function returns tensors or nothing, not {}",
               text_of(returned.getType()));
      }
      results.emplace_back(add_parameter(returned), current_.at(returned));
    }
    if (results.empty())
      reject(product_.getLoc(), "the result is neither returned nor stored in a parameter");

    read_factors();
    for (const auto& [parameter, contents] : results) add_output(parameter, *contents);
    refuse_overwritten_inputs();
    settle_sizes();
    return std::move(reading_);
  }

 private:
  Problem& problem() { return reading_.problem; }
  Product& described() { return reading_.product; }
  Epilogue& epilogue() { return problem().epilogue; }

  void hold(Contents contents) {
    const Contents& kept = all_.emplace_back(std::move(contents));
    current_[kept.shaped] = &kept;
  }

  int add_parameter(Value value) {
    Type type = value.getType();
    if (const auto tensor = dyn_cast<RankedTensorType>(type)) {
      type = MemRefType::get(tensor.getShape(), tensor.getElementType());
    }
    auto memref = dyn_cast<MemRefType>(type);
    const std::optional<Elem> element = tile::format_of(getElementTypeOrSelf(type));
    const bool is_matrix =
        memref && memref.isStrided() && element && bits(*element) >= 8 &&
        one_of(tile::space_of(memref.getMemorySpace()), Space::generic, Space::global);
    const bool is_scalar =
        type.isIndex() || type.isSignlessInteger(1) ||
        (type.isIntOrFloat() && element && bits(*element) >= (is_float(*element) ? 16 : 8));
    if (!is_matrix && !is_scalar) {
      reject(value.getLoc(),
             "a product takes numbers, and tensors or strided memrefs in global memory whose "
             "elements have 8 to 64 bits, not {}",
             text_of(value.getType()));
    }

    std::vector<KernelArgument>& arguments = described().arguments;
    const int number = static_cast<int>(parameters_.size());
    parameters_.emplace_back(value, static_cast<int>(arguments.size()));
    const Parameter& parameter =
        described().function.parameters.emplace_back(tile::parameter_of(type));
    const auto add = [&](KernelArgument::Kind kind, int dimension = 0,
                         long known = Parameter::dynamic) {
      const int index = static_cast<int>(arguments.size());
      arguments.push_back({kind, number, dimension,
                           known == Parameter::dynamic ? Quantity{0, index} : Quantity{known}});
    };
    using enum KernelArgument::Kind;
    if (is_scalar) return add(scalar), number;
    if (llvm::any_of(memref.getStridesAndOffset().first,
                     [](int64_t step) { return step < 0 && ShapedType::isStatic(step); })) {
      reject(value.getLoc(), "the strides of a product's matrices cannot be negative");
    }
    add(allocation);
    add(pointer);
    add(offset, 0, parameter.offset);
    for (int i = 0; i < memref.getRank(); ++i) add(size, i, parameter.shape[i]);
    for (int i = 0; i < memref.getRank(); ++i) add(stride, i, parameter.strides[i]);
    return number;
  }

  void run(Operation& op) {
    if (auto structured = dyn_cast<LinalgOp>(op)) return run_structured(structured);
    if (is_named(&op, {"tensor.empty", "memref.alloc", "memref.alloca"}))
      return hold({op.getResult(0)});
    if (is_named(&op, {"tensor.dim", "memref.dim", "memref.dealloc"})) return;
    if (isa<arith::ConstantOp>(op) && isa<RankedTensorType>(op.getResult(0).getType())) {
      return hold({op.getResult(0)});
    }
    const auto is_shaped = llvm::IsaPred<ShapedType>;
    if (isMemoryEffectFree(&op) && op.getNumRegions() == 0 &&
        llvm::none_of(op.getOperandTypes(), is_shaped) &&
        llvm::none_of(op.getResultTypes(), is_shaped)) {
      return;
    }
    reject(op.getLoc(),
           "{} cannot be fused with the product; its function may hold elementwise linalg ops, "
           "empty tensors, buffers and arithmetic on numbers",
           op.getName().getStringRef().str());
  }

  void run_structured(LinalgOp op) {
    Contents made{.op = op};
    std::optional<Indices> loops;
    for (OpOperand& operand : op->getOpOperands()) {
      const Contents* held = made.operands.emplace_back(current_.lookup(operand.get()));
      const AffineMap map = op.getMatchingIndexingMap(&operand);
      if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
          (op.isDpsInit(&operand) && op != product_ && !map.isPermutation())) {
        reject(op.getLoc(),
               "only elementwise ops are fused with the product, and this one reduces or computes "
               "its indices");
      }
      if (held != nullptr && held->axes && op.payloadUsesValueFromOperand(&operand)) {
        loops = loops_of(map, *held->axes);
      }
    }
    if (op == product_) {
      loops = product_loops_;
      product_operands_ = made.operands;
    }
    for (OpOperand& init : op.getDpsInitsMutable()) {
      made.shaped = isa<TensorType>(init.get().getType()) ? op.getTiedOpResult(&init) : init.get();
      if (loops) made.axes = indices_of(op.getMatchingIndexingMap(&init), *loops);
      hold(made);
      ++made.result;
    }
  }

  /// Notes that each dimension is as long as its axis.
  void measure(Value shaped, const Indices& indices, int first_size = -1) {
    for (const auto [i, length] : llvm::enumerate(cast<ShapedType>(shaped.getType()).getShape())) {
      if (!indices[i]) continue;
      const Axis axis = *indices[i];
      std::optional<Quantity>& size = sizes_[axis];
      const int argument = first_size < 0 ? -1 : first_size + static_cast<int>(i);
      if (argument >= 0) measured_.emplace_back(argument, axis);
      if (ShapedType::isDynamic(length)) {
        if (!size && argument >= 0) size = Quantity{0, argument};
        continue;
      }
      if (size && size->is_known() && size->value != length) {
        reject(shaped.getLoc(), "{} is {} here, and {} elsewhere", axis, length, size->value);
      }
      if (length > Product::longest_side) {
        reject(shaped.getLoc(), "{} is {}, and the limit is {}", axis, length,
               Product::longest_side);
      }
      size = Quantity{length};
    }
  }

  View view_of(int parameter, const Indices& indices) {
    const auto [value, first] = parameters_[parameter];
    const int rank = static_cast<int>(indices.size()), sizes = first + 3;
    const std::vector<KernelArgument>& arguments = described().arguments;
    measure(value, indices, sizes);
    View view{.pointer = first + 1,
              .element = *tile::format_of(getElementTypeOrSelf(value)),
              .offset = {arguments[first + 2].equals}};
    for (int i = 0; i < rank; ++i) {
      // The stride of a dimension of one element would only hide which way the matrix lies.
      if (indices[i] && arguments[sizes + i].equals != Quantity{1}) {
        view.stride[*indices[i]] = {arguments[sizes + rank + i].equals};
      }
    }
    return view;
  }

  int add_step(Step step) {
    epilogue().steps.push_back(std::move(step));
    return static_cast<int>(epilogue().steps.size()) - 1;
  }
  int add_op(Operation* op, std::vector<int> operands) {
    return add_step({.kind = Step::Kind::op,
                     .op = op,
                     .operands = std::move(operands),
                     .name = op->getName().getStringRef(),
                     .type = tile::format_of(op->getResult(0).getType())});
  }
  void count_work(mlir::Location where) {
    if (++work_ > most_steps) reject(where, "an epilogue has at most {} steps", most_steps);
  }

  /// The step that gives an element.
  int element(const Contents& contents, const Indices& indices) {
    const std::pair key{&contents, indices};
    if (const auto found = elements_.find(key); found != elements_.end()) return found->second;
    count_work(contents.shaped.getLoc());
    return elements_[key] = compute_element(contents, indices);
  }

  int compute_element(const Contents& contents, const Indices& indices) {
    if (contents.parameter >= 0) {
      epilogue().inputs.push_back(view_of(contents.parameter, indices));
      return add_step({.kind = Step::Kind::input,
                       .which = static_cast<int>(epilogue().inputs.size()) - 1,
                       .type = epilogue().inputs.back().element});
    }
    measure(contents.shaped, indices);
    LinalgOp op = contents.op;
    if (!op) return constant_element(contents.shaped);
    if (op == product_) return product_element(contents, indices);
    Frame frame{
        &contents,
        loops_of(op.getMatchingIndexingMap(op.getDpsInitOperand(contents.result)), indices)};
    return number(op.getBlock()->getTerminator()->getOperand(contents.result), frame);
  }

  int constant_element(Value shaped) {
    auto constant = shaped.getDefiningOp<arith::ConstantOp>();
    if (!constant)
      reject(shaped.getLoc(), "this is read before anything is written to it; use linalg.fill");
    const auto all = dyn_cast<SplatElementsAttr>(constant.getValue());
    if (!all)
      reject(shaped.getLoc(), "a constant tensor must be all one value; pass others as parameters");
    OpBuilder builder(constant);
    return add_op(
        arith::ConstantOp::create(builder, shaped.getLoc(), all.getSplatValue<TypedAttr>()), {});
  }

  /// One run of an op's body.
  struct Frame {
    const Contents* contents;
    Indices loops;
    DenseMap<Value, int> steps = DenseMap<Value, int>();
  };

  int number(Value value, Frame& frame) {
    if (const auto found = frame.steps.find(value); found != frame.steps.end())
      return found->second;
    count_work(value.getLoc());
    const int step = compute_number(value, frame);
    return frame.steps[value] = step;
  }

  int compute_number(Value value, Frame& frame) {
    LinalgOp owner = frame.contents->op;
    if (const auto argument = dyn_cast<BlockArgument>(value)) {
      if (argument.getOwner() != owner.getBlock()) {
        return add_step({.kind = Step::Kind::scalar,
                         .which = parameters_[argument.getArgNumber()].second,
                         .type = tile::format_of(value.getType())});
      }
      OpOperand* operand = owner.getMatchingOpOperand(argument);
      const Contents* held = frame.contents->operands[operand->getOperandNumber()];
      if (held == nullptr) return number(operand->get(), frame);
      return element(*held, indices_of(owner.getMatchingIndexingMap(operand), frame.loops));
    }
    Operation* op = value.getDefiningOp();
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      const std::optional<Axis> axis = frame.loops[index.getDim()];
      return add_step({Step::Kind::index, static_cast<int>(axis.value_or(Axis::split))});
    }
    const bool is_arithmetic =
        isa<arith::ConstantOp>(op) || OpTrait::hasElementwiseMappableTraits(op);
    if (!is_arithmetic || op->getNumResults() != 1 || !value.getType().isIntOrIndexOrFloat()) {
      reject(op->getLoc(), "an epilogue is made of arith and math ops on numbers, not of {}",
             op->getName().getStringRef().str());
    }
    std::vector<int> operands;
    for (const Value operand : op->getOperands()) operands.push_back(number(operand, frame));
    return add_op(op, std::move(operands));
  }

  bool is_zero(int index) {
    const Step& step = epilogue().steps[index];
    if (step.kind != Step::Kind::op) return false;
    if (isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::ExtSIOp, arith::TruncIOp>(
            step.op)) {
      return is_zero(step.operands.front());
    }
    return matchPattern(step.op, m_AnyZeroFloat()) || matchPattern(step.op, m_Zero());
  }

  /// The sum, added to what the result held, and only then rounded to the result's type.
  int product_element(const Contents& contents, const Indices& indices) {
    if (indices != contents.axes) {
      reject(product_.getLoc(),
             "each element of a result can depend on only one element of the product");
    }
    OpBuilder builder(product_);
    const mlir::Location where = product_.getLoc();
    const Type own = getElementTypeOrSelf(contents.shaped);
    const bool is_integer = isa<IntegerType>(own);
    const Type wide = is_integer ? builder.getI32Type() : own.isF64() ? own : builder.getF32Type();
    // An op that is never run as it stands: only its name and its result's type are copied.
    const auto apply = [&](StringRef name, Type result, std::vector<int> operands) {
      return add_op(builder.create(where, builder.getStringAttr(name), {}, result),
                    std::move(operands));
    };
    builder.getContext()->loadDialect<arith::ArithDialect>();

    int sum = add_step({.kind = Step::Kind::sum, .type = problem().sum});
    if (int start = element(*contents.operands[2], indices); !is_zero(start)) {
      if (own != wide) start = apply(is_integer ? "arith.extsi" : "arith.extf", wide, {start});
      sum = apply(is_integer ? "arith.addi" : "arith.addf", wide, {sum, start});
    }
    return own == wide ? sum : apply(is_integer ? "arith.trunci" : "arith.truncf", own, {sum});
  }

  View read_factor(int position, Axis rows, Axis cols) {
    OpOperand& operand = product_->getOpOperand(position);
    const Indices indices = indices_of(product_.getMatchingIndexingMap(&operand), product_loops_);
    const Contents* held = product_operands_[position];
    const Step step = held != nullptr ? epilogue().steps[element(*held, indices)] : Step();
    if (step.kind != Step::Kind::input) {
      reject(product_.getLoc(),
             "{} must be a parameter, or one transposed: only ops after the product are fused",
             position == 0 ? "A" : "B");
    }
    View view = epilogue().inputs[step.which];
    view.rows = rows;
    view.cols = cols;
    const auto cast = product_->getAttrOfType<linalg::TypeFnAttr>("cast");
    if (view.element == Elem::s8 && cast && cast.getValue() == linalg::TypeFn::cast_unsigned) {
      view.element = Elem::u8;
    }
    return view;
  }

  void read_factors() {
    problem().a = read_factor(0, Axis::m, Axis::k);
    problem().b = read_factor(1, Axis::k, Axis::n);
    epilogue() = {};
    elements_.clear();

    const Elem a = problem().a.element, b = problem().b.element;
    const Type result = getElementTypeOrSelf(product_.getDpsInits().front());
    const Elem own = tile::format_of(result).value_or(Elem::pred);
    const Elem sum = problem().sum = is_int(a) ? Elem::s32 : a == Elem::f64 ? a : Elem::f32;
    const bool are_alike = a == b || (bits(a) == 8 && bits(b) == 8 && is_int(a) == is_int(b));
    const bool is_narrower_result =
        is_int(a) ? result.isSignlessInteger() && one_of(bits(own), 8, 16)
                  : one_of(own, Elem::f16, Elem::bf16) && (own == a || bits(a) == 8);
    if (!are_alike || (is_int(a) && bits(a) != 8) || (own != sum && !is_narrower_result)) {
      reject(product_.getLoc(),
             "there is no product of {} and {} into {}; floats of 8 or 16 bits are summed into f32 "
             "or 16 bits, i8 into at most i32, and f32 and f64 into their own type",
             a, b, text_of(result));
    }
  }

  void add_output(int parameter, const Contents& contents) {
    const auto is_whole = [&](const Indices& axes) {
      return axes.size() + 1 == product_loops_.size() && !llvm::is_contained(axes, std::nullopt);
    };
    if (!contents.axes || !is_whole(*contents.axes)) {
      reject(contents.op ? contents.op->getLoc() : contents.shaped.getLoc(),
             "each result must be computed from the product, and have its shape or the transposed "
             "one");
    }
    const int step = element(contents, *contents.axes);
    epilogue().outputs.push_back({view_of(parameter, *contents.axes), step});
  }

  /// Other threads write those elements at any time.
  void refuse_overwritten_inputs() {
    for (const Output& output : epilogue().outputs) {
      const auto is_elsewhere = [&](const View& input) {
        return input.pointer == output.view.pointer && input != output.view;
      };
      if (one_of(output.view.pointer, problem().a.pointer, problem().b.pointer) ||
          llvm::any_of(epilogue().inputs, is_elsewhere)) {
        const int parameter = described().arguments[output.view.pointer].parameter;
        reject(parameters_[parameter].first.getLoc(),
               "this is written while other elements of it are read; give the result a buffer of "
               "its own");
      }
    }
  }

  void settle_sizes() {
    for (const Axis axis : all_axes) problem().size[axis] = {sizes_[axis].value_or(Quantity{1})};
    for (const auto& [argument, axis] : measured_) {
      described().arguments[argument].equals = problem().size[axis];
    }
    described().batch = problem().size[Axis::batch];
    described().m = problem().size[Axis::m];
    described().n = problem().size[Axis::n];
    described().k = problem().size[Axis::k];
  }

  FunctionOpInterface function_;
  LinalgOp product_;
  Indices product_loops_;
  SmallVector<const Contents*> product_operands_;
  Reading reading_;

  std::vector<std::pair<Value, int>> parameters_;  ///< each with its first argument
  std::deque<Contents> all_;
  DenseMap<Value, const Contents*> current_;
  std::map<std::pair<const Contents*, Indices>, int> elements_;
  ByAxis<std::optional<Quantity>> sizes_{};
  std::vector<std::pair<int, Axis>> measured_;
  int work_ = 0;
};

}  // namespace

std::optional<Reading> read_product(Operation* function) {
  const std::vector<Operation*> products = tile::ops_in(function, is_product);
  if (products.empty()) return std::nullopt;
  if (products.size() > 1) {
    reject(products[1]->getLoc(),
           "a function holds one product; put this in a function of its own");
  }
  if (products[0]->getParentOp() != function || !function->getRegion(0).hasOneBlock()) {
    reject(products[0]->getLoc(), "a product's function has no loops or branches");
  }
  return Reader(cast<FunctionOpInterface>(function), cast<LinalgOp>(products[0])).read();
}

}  // namespace warpmat::matmul
