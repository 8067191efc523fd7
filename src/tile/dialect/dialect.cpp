#include "tile/dialect/dialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "support/few.h"

// clang-format off
#include <tile_dialect.cpp.inc>
#include <tile_enums.cpp.inc>
#define GET_TYPEDEF_CLASSES
#include <tile_types.cpp.inc>
#define GET_OP_CLASSES
#include <tile_ops.cpp.inc>
// clang-format on

namespace warpmat::tile {

using namespace mlir;

namespace {

Type without_sign(Type type) {
  return type.isInteger() ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

LogicalResult verify_element(Operation* op, StringRef what, Type given, MatrixType tile) {
  if (without_sign(given) == tile.scalar()) return success();
  return op->emitError() << what << " is " << given << ", but the tile holds "
                         << tile.getElementType();
}

template <class Access>
LogicalResult verify_access(Access op) {
  MemRefType memref = op.getMemref().getType();
  if (!memref.getLayout().isIdentity() && !memref.isStrided()) {
    return op.emitError() << "a tile lies in a memref that has strides, which " << memref
                          << " has not";
  }
  if (op.getIndices().size() != static_cast<size_t>(memref.getRank())) {
    return op.emitError() << memref << " takes " << memref.getRank() << " indices, not "
                          << op.getIndices().size();
  }
  if (!op.getStride() && (memref.getRank() < 2 || isa<VectorType>(memref.getElementType()))) {
    return op.emitError() << "the rows of a tile in " << memref << " need a `stride`";
  }
  if (!one_of(op.getExtent().size(), 0U, 2U)) {
    return op.emitError("an extent is a number of rows and a number of columns");
  }
  return verify_element(op, "an element in memory", getElementTypeOrSelf(memref.getElementType()),
                        op.getTile().getType());
}

}  // namespace

void TileDialect::initialize() {
  addTypes<MatrixType>();
  addOperations<
#define GET_OP_LIST
#include <tile_ops.cpp.inc>  // NOLINT(readability-duplicate-include)
      >();
}

std::optional<Elem> format_of(Type type) {
  if (const auto integer = dyn_cast<IntegerType>(type)) {
    return find_elem((integer.isUnsigned() ? "u" : "s") + std::to_string(integer.getWidth()));
  }
  if (isa<Float4E2M1FNType>(type)) return Elem::e2m1;
  if (isa<Float6E2M3FNType>(type)) return Elem::e2m3;
  if (isa<Float6E3M2FNType>(type)) return Elem::e3m2;
  if (isa<Float8E4M3FNType>(type)) return Elem::e4m3;
  if (isa<Float8E5M2Type>(type)) return Elem::e5m2;
  if (isa<Float8E4M3FNUZType>(type)) return Elem::e4m3fnuz;
  if (isa<Float8E5M2FNUZType>(type)) return Elem::e5m2fnuz;
  if (type.isF16()) return Elem::f16;
  if (type.isBF16()) return Elem::bf16;
  if (type.isF32()) return Elem::f32;
  if (type.isF64()) return Elem::f64;
  return std::nullopt;
}

void change_types(Operation* root, function_ref<Type(Type, mlir::Location)> change) {
  const auto change_each = [&](ValueRange values) {
    for (Value value : values) value.setType(change(value.getType(), value.getLoc()));
  };
  root->walk([&](Operation* op) {
    change_each(op->getResults());
    if (op->getNumRegions() == 0) return;
    for (Region& region : op->getRegions()) {
      for (Block& block : region) change_each(block.getArguments());
    }
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (function && isa<FunctionType>(function.getFunctionType())) {
      const auto changed = [&](ArrayRef<Type> types) {
        return llvm::map_to_vector(types, [&](Type type) { return change(type, op->getLoc()); });
      };
      function.setType(FunctionType::get(op->getContext(), changed(function.getArgumentTypes()),
                                         changed(function.getResultTypes())));
    }
  });
}

Tile MatrixType::tile() const {
  return {static_cast<int>(getRows()), static_cast<int>(getCols()), *format_of(getElementType()),
          getRole()};
}

Type MatrixType::scalar() const { return without_sign(getElementType()); }

Type MatrixType::parse(AsmParser& parser) {
  const SMLoc start = parser.getCurrentLocation();
  SmallVector<int64_t, 2> shape;
  Type element;
  StringRef role_name;
  if (parser.parseLess() || parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseComma() || parser.parseKeyword(&role_name) ||
      parser.parseGreater()) {
    return {};
  }
  for (const Role role : {Role::a, Role::b, Role::acc}) {
    if (shape.size() == 2 && role_name == StringRef(name_of(role))) {
      return parser.getChecked<MatrixType>(start, parser.getContext(), shape[0], shape[1], element,
                                           role);
    }
  }
  parser.emitError(start, "a tile is written <ROWSxCOLSxTYPE, ROLE>, and its role is a, b or acc");
  return {};
}

void MatrixType::print(AsmPrinter& printer) const {
  printer << '<' << getRows() << 'x' << getCols() << 'x' << getElementType() << ", "
          << StringRef(name_of(getRole())) << '>';
}

LogicalResult MatrixType::verify(function_ref<InFlightDiagnostic()> error, int64_t rows,
                                 int64_t cols, Type element, Role /*role*/) {
  if (std::min(rows, cols) < 1 || std::max(rows, cols) > Tile::longest_side) {
    return error() << "a tile has 1 to " << Tile::longest_side << " rows and columns, not " << rows
                   << "x" << cols;
  }
  if (format_of(element)) return success();
  return error()
         << "a tile cannot hold " << element
         << "; it holds integers of 4, 8, 16, 32 or 64 bits, f64, f32, f16, bf16, f8E4M3FN, "
            "f8E5M2, their FNUZ kinds, f6E2M3FN, f6E3M2FN or f4E2M1FN";
}

LogicalResult LoadOp::verify() { return verify_access(*this); }
LogicalResult StoreOp::verify() { return verify_access(*this); }

// NOLINTBEGIN(readability-identifier-naming): the parameters are named as mlir-tblgen names them
LogicalResult MmaOp::inferReturnTypes(MLIRContext* context, std::optional<mlir::Location> location,
                                      Adaptor adaptor, SmallVectorImpl<Type>& inferredReturnTypes) {
  if (adaptor.getC()) {
    inferredReturnTypes.push_back(adaptor.getC().getType());
    return success();
  }
  const auto a = dyn_cast<MatrixType>(adaptor.getA().getType());
  const auto b = dyn_cast<MatrixType>(adaptor.getB().getType());
  if (!a || !b) return emitOptionalError(location, "the factors of a product are tiles");
  // The verifier reports factors that have no sum.
  const Elem sum = sum_type(a.tile().element, b.tile().element).value_or(Elem::f32);
  mlir::Builder types(context);
  const Type element = is_int(sum)        ? Type(types.getIntegerType(bits(sum)))
                       : sum == Elem::f64 ? types.getF64Type()
                                          : types.getF32Type();
  inferredReturnTypes.push_back(
      MatrixType::get(context, a.getRows(), b.getCols(), element, Role::acc));
  return success();
}
// NOLINTEND(readability-identifier-naming)

LogicalResult MmaOp::verify() {
  const Tile a = getA().getType().tile(), b = getB().getType().tile(), d = getType().tile();
  if (a.role != Role::a || b.role != Role::b || d.role != Role::acc) {
    return emitError("the roles in a product are a, b and acc; tile.cast changes a role");
  }
  if (a.cols != b.rows || d.rows != a.rows || d.cols != b.cols) {
    return emitError() << a.rows << "x" << a.cols << " times " << b.rows << "x" << b.cols
                       << " does not make " << d.rows << "x" << d.cols;
  }
  const StringRef a_name = name_of(a.element), b_name = name_of(b.element);
  const std::optional<Elem> sum = sum_type(a.element, b.element);
  if (!sum) return emitError() << "no chip multiplies " << a_name << " by " << b_name;
  if (d.element == *sum || rounds_from(d.element, *sum)) return success();
  return emitError() << "products of " << a_name << " and " << b_name << " are summed in "
                     << StringRef(name_of(*sum)) << ", not " << StringRef(name_of(d.element));
}

LogicalResult SplatOp::verify() {
  return verify_element(*this, "the value", getValue().getType(), getType());
}

LogicalResult MapOp::verify() {
  SmallVector<Type> arguments;
  for (const Type type : getInputs().getTypes()) {
    const auto input = cast<MatrixType>(type);
    if (input.getRows() != getType().getRows() || input.getCols() != getType().getCols() ||
        input.getRole() != getType().getRole()) {
      return emitError() << input << " differs in shape or role from the result, " << getType();
    }
    arguments.push_back(input.scalar());
  }
  if (getBody()->getNumArguments() > arguments.size()) {
    arguments.append(2, IndexType::get(getContext()));
  }
  if (!llvm::equal(getBody()->getArgumentTypes(), arguments)) {
    return emitError(
        "the body takes a signless element of each input, and then may take the row "
        "and the column as `index`");
  }
  if (getBody()->empty() || !isa<YieldOp>(getBody()->back())) {
    return emitError("the body must end in tile.yield");
  }
  // Lanes run the body for different elements, and several may run it for the same one.
  const WalkResult misfit = getBody()->walk([](Operation* op) {
    const bool only_reads = op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                            isMemoryEffectFree(op) || hasSingleEffect<MemoryEffects::Read>(op);
    const auto is_tile = llvm::IsaPred<MatrixType>;
    if (only_reads && llvm::none_of(op->getResultTypes(), is_tile) &&
        llvm::none_of(op->getOperandTypes(), is_tile)) {
      return WalkResult::advance();
    }
    return WalkResult(op->emitError("the body of tile.map may only compute and read scalars"));
  });
  return failure(misfit.wasInterrupted());
}

LogicalResult YieldOp::verify() {
  return verify_element(*this, "the value", getValue().getType(), getParentOp().getType());
}

LogicalResult CastOp::verify() {
  const MatrixType from = getSource().getType(), to = getType();
  if (from.getRows() != to.getRows() || from.getCols() != to.getCols() ||
      from.scalar() != to.scalar()) {
    return emitError("a cast keeps the shape and the elements; tile.map converts them");
  }
  return success();
}

LogicalResult ReduceOp::verify() {
  Tile from = getSource().getType().tile();
  const Tile to = getType().tile();
  if (bits(from.element) < (is_float(from.element) ? 16 : 8)) {
    return emitError() << "there is no arithmetic on " << getType().getElementType();
  }
  (getLine() == Line::row ? from.cols : from.rows) = getLine() == Line::row ? to.cols : to.rows;
  if (from == to) return success();
  return emitError() << "the result may differ from the source only in the length of a "
                     << stringifyLine(getLine());
}

LogicalResult ExtractOp::verify() {
  return verify_element(*this, "the result", getType(), getTile().getType());
}

LogicalResult InsertOp::verify() {
  return verify_element(*this, "the value", getValue().getType(), getType());
}

}  // namespace warpmat::tile
