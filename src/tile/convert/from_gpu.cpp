// gpu.subgroup_mma_* to the tile dialect.
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/IR/Matchers.h>
#include <mlir/IR/Verifier.h>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

using Kind = gpu::MMAElementwiseOp;

/// Null, after a report at `where`, if no tile can stand for the matrix.
Type tile_type(gpu::MMAMatrixType matrix, mlir::Location where) {
  const StringRef operand = matrix.getOperand();
  const Role role = operand == "AOp" ? Role::a : operand == "BOp" ? Role::b : Role::acc;
  return MatrixType::getChecked([&] { return emitError(where); }, matrix.getContext(),
                                matrix.getShape()[0], matrix.getShape()[1], matrix.getElementType(),
                                role);
}

Value compute(ImplicitLocOpBuilder& at, Kind kind, ValueRange x, Type result) {
  switch (kind) {
    case Kind::ADDF: return arith::AddFOp::create(at, x[0], x[1]);
    case Kind::SUBF: return arith::SubFOp::create(at, x[0], x[1]);
    case Kind::MULF: return arith::MulFOp::create(at, x[0], x[1]);
    case Kind::DIVF: return arith::DivFOp::create(at, x[0], x[1]);
    case Kind::MAXF: return arith::MaximumFOp::create(at, x[0], x[1]);
    case Kind::MINF: return arith::MinimumFOp::create(at, x[0], x[1]);
    case Kind::ADDI: return arith::AddIOp::create(at, x[0], x[1]);
    case Kind::SUBI: return arith::SubIOp::create(at, x[0], x[1]);
    case Kind::MULI: return arith::MulIOp::create(at, x[0], x[1]);
    case Kind::DIVS: return arith::DivSIOp::create(at, x[0], x[1]);
    case Kind::DIVU: return arith::DivUIOp::create(at, x[0], x[1]);
    case Kind::NEGATEF: return arith::NegFOp::create(at, x[0]);
    case Kind::NEGATES:
      return arith::SubIOp::create(at, arith::ConstantIntOp::create(at, x[0].getType(), 0), x[0]);
    case Kind::EXTF: return arith::ExtFOp::create(at, result, x[0]);
  }
  llvm_unreachable("not an elementwise kind");
}

Operation* convert_elementwise(ImplicitLocOpBuilder& at, gpu::SubgroupMmaElementwiseOp op) {
  const Kind kind = op.getOpType();
  const size_t arity = one_of(kind, Kind::NEGATEF, Kind::NEGATES, Kind::EXTF) ? 1 : 2;
  if (op->getNumOperands() != arity) {
    fail(place_of(op.getLoc()), "{} takes {} matri{}, not {}", stringifyEnum(kind).str(), arity,
         arity == 1 ? "x" : "ces", op->getNumOperands());
  }
  const auto result = cast<MatrixType>(op->getResult(0).getType());
  auto map = MapOp::create(at, result, op->getOperands());
  Block* body = at.createBlock(&map.getRegion());
  for (const Type input : op->getOperandTypes()) {
    body->addArgument(cast<MatrixType>(input).scalar(), op.getLoc());
  }
  YieldOp::create(at, compute(at, kind, body->getArguments(), result.scalar()));
  return map;
}

/// A lane's elements are numbered by one index, so any that come before it must be 0.
Value own_index(Operation* op, ValueRange indices) {
  if (indices.empty() || !llvm::all_of(indices.drop_back(),
                                       [](Value index) { return matchPattern(index, m_Zero()); })) {
    fail(place_of(op->getLoc()), "a lane's elements are numbered by a single index");
  }
  return indices.back();
}

/// The constants that stand for `leadDimension` in each block.
using Strides = DenseMap<std::pair<Block*, Attribute>, Value>;

/// The matrices of `op` already have tile types, so its typed accessors for them are not used.
Operation* convert(Operation* op, Strides& strides) {
  ImplicitLocOpBuilder at(op->getLoc(), op);
  const TypeRange results = op->getResultTypes();
  const auto stride = [&](auto access) -> Value {
    Value& known = strides[{op->getBlock(), access.getLeadDimensionAttr()}];
    if (!known) known = arith::ConstantOp::create(at, access.getLeadDimensionAttr());
    return known;
  };
  return TypeSwitch<Operation*, Operation*>(op)
      .Case([&](gpu::SubgroupMmaLoadMatrixOp load) {
        return LoadOp::create(at, results[0], load.getSrcMemref(), load.getIndices(), stride(load),
                              ValueRange(), load.getTransposeAttr());
      })
      .Case([&](gpu::SubgroupMmaStoreMatrixOp store) {
        return StoreOp::create(at, op->getOperand(0), store.getDstMemref(), store.getIndices(),
                               stride(store), ValueRange(), store.getTransposeAttr());
      })
      // a_transpose and b_transpose only repeat what the loads said.
      .Case(
          [&](gpu::SubgroupMmaComputeOp) { return MmaOp::create(at, results, op->getOperands()); })
      .Case([&](gpu::SubgroupMmaConstantMatrixOp) {
        return SplatOp::create(at, results, op->getOperands());
      })
      .Case([&](gpu::SubgroupMmaElementwiseOp each) { return convert_elementwise(at, each); })
      .Case([&](gpu::SubgroupMmaExtractThreadLocalOp extract) {
        return ExtractOp::create(at, results[0], op->getOperand(0),
                                 own_index(op, extract.getIndices()));
      })
      .Case([&](gpu::SubgroupMmaInsertThreadLocalOp insert) {
        return InsertOp::create(at, results[0], op->getOperand(0), op->getOperand(1),
                                own_index(op, insert.getIndices()));
      });
}

}  // namespace

void convert_gpu_mma(Operation* module) {
  MLIRContext& context = *module->getContext();
  context.loadDialect<TileDialect, arith::ArithDialect>();
  run_or_throw(context, [&] {
    change_types(module, [](Type type, mlir::Location where) {
      const auto matrix = dyn_cast<gpu::MMAMatrixType>(type);
      const Type tile = matrix ? tile_type(matrix, where) : Type();
      return tile ? tile : type;
    });
    return success();
  });
  Strides strides;
  for (Operation* op : ops_in<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaStoreMatrixOp,
                              gpu::SubgroupMmaComputeOp, gpu::SubgroupMmaConstantMatrixOp,
                              gpu::SubgroupMmaElementwiseOp, gpu::SubgroupMmaExtractThreadLocalOp,
                              gpu::SubgroupMmaInsertThreadLocalOp>(module)) {
    Operation* converted = convert(op, strides);
    op->replaceAllUsesWith(converted);
    op->erase();
    // The gpu dialect checks less than the tile dialect does.
    run_or_throw(context, [&] { return verify(converted); });
  }
}

Space space_of(Attribute memory_space) {
  if (const auto number = dyn_cast_or_null<IntegerAttr>(memory_space)) {
    return static_cast<Space>(number.getValue().getLimitedValue(UINT8_MAX));
  }
  const auto named = dyn_cast_or_null<gpu::AddressSpaceAttr>(memory_space);
  if (!named) return Space::generic;
  return named.getValue() == gpu::AddressSpace::Global      ? Space::global
         : named.getValue() == gpu::AddressSpace::Workgroup ? Space::shared
                                                            : Space::local;
}

}  // namespace warpmat::tile
