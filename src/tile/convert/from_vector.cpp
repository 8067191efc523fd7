// Products of matrices in vector.contract, with what feeds and stores them, to the tile dialect.
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/IR/Verifier.h>

#include "support/error.h"
#include "tile/convert/stages.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

[[noreturn]] void cannot(Operation* op, std::string_view verb) {
  fail(place_of(op->getLoc()),
       "this {} cannot {} a product that a warp computes together; unmasked transfers of two "
       "dimensions of a memref, splats, transposes, elementwise ops, scf.for and scf.if can",
       op->getName().getStringRef().str(), verb);
}

bool is_matrix_product(Operation* op) {
  auto contract = dyn_cast<vector::ContractionOp>(op);
  if (!contract || contract.getKind() != vector::CombiningKind::ADD) return false;
  return contract.getIteratorTypes().size() == 3 &&
         llvm::all_of(contract.getIndexingMapsArray(),
                      [](AffineMap map) { return map.getNumResults() == 2; }) &&
         contract.getBatchDimMap().empty();
}

/// How a vector is wanted as a tile.
struct Use {
  Role role = Role::acc;
  bool transposed = false;
  bool is_unsigned = false;

  Use turned(bool turn = true) const { return {role, transposed != turn, is_unsigned}; }
  int key() const { return static_cast<int>(role) * 4 + transposed * 2 + is_unsigned; }
};

/// Works back from each store, and makes the tiles beside the vectors, which then fall dead.
class Converter {
 public:
  void convert_store(vector::TransferWriteOp write) {
    const Value tile = tile_of(write.getVector(), {});
    ImplicitLocOpBuilder at(write.getLoc(), write);
    const auto [transposed, stride] = placement_of(at, write);
    made(StoreOp::create(at, tile, write.getBase(), write.getIndices(), stride,
                         extent(at, write, false), transposed));
    write.erase();
  }

  /// Erases the vectors, and lets loops and branches carry the tiles.
  void finish(Operation* module) {
    const auto vectors = ops_in(module, [&](Operation* op) { return replaced_.contains(op); });
    for (Operation* op : llvm::reverse(vectors)) {
      if (op->use_empty()) op->erase();
    }
    for (auto [vector, bridge] : carried_) {
      for (Operation* user : vector.getUsers()) {
        if (user != bridge) cannot(user, "use what carries");
      }
      vector.setType(bridge->getResult(0).getType());
      bridge->replaceAllUsesWith(ValueRange(vector));
      bridge->erase();
    }
    for (Operation* op : made_) run_or_throw(*op->getContext(), [&] { return verify(op); });
  }

 private:
  template <class Op>
  Op made(Op op) {
    made_.push_back(op);
    return op;
  }

  static MatrixType type_of(Value vector, Use use) {
    const auto shaped = dyn_cast<VectorType>(vector.getType());
    if (!shaped || shaped.getRank() != 2 || shaped.isScalable()) {
      fail(place_of(vector.getLoc()), "this is not a vector of two fixed dimensions");
    }
    Type element = shaped.getElementType();
    if (use.is_unsigned) {
      element = IntegerType::get(element.getContext(), shaped.getElementTypeBitWidth(),
                                 IntegerType::Unsigned);
    }
    MatrixType type;
    run_or_throw(*element.getContext(), [&] {
      type = MatrixType::getChecked([&] { return emitError(vector.getLoc()); },
                                    element.getContext(), shaped.getDimSize(use.transposed),
                                    shaped.getDimSize(!use.transposed), element, use.role);
      return success();
    });
    return type;
  }

  Value tile_of(Value vector, Use use) {
    if (const Value known = tiles_.lookup({vector, use.key()})) return known;
    if (++depth_ > deepest) {
      fail(place_of(vector.getLoc()), "more than {} ops lie between this vector and its store",
           deepest);
    }
    const Value tile = convert(vector, use);
    --depth_;
    return tiles_[{vector, use.key()}] = tile;
  }

  Value convert(Value vector, Use use) {
    Operation* op = vector.getDefiningOp();
    if (op == nullptr || isa<scf::ForOp, scf::IfOp>(op)) return convert_carried(vector, use);
    replaced_.insert(op);
    ImplicitLocOpBuilder at(op->getLoc(), op);
    const MatrixType type = type_of(vector, use);
    if (SplatElementsAttr splat; matchPattern(vector, m_Constant(&splat))) {
      return SplatOp::create(at, type,
                             arith::ConstantOp::create(at, splat.getSplatValue<TypedAttr>()));
    }
    if (isa<vector::BroadcastOp>(op) && op->getOperand(0).getType().isIntOrFloat()) {
      return SplatOp::create(at, type, op->getOperand(0));
    }
    if (auto transpose = dyn_cast<vector::TransposeOp>(op)) {
      return tile_of(transpose.getVector(), use.turned(transpose.getPermutation()[0] == 1));
    }
    if (auto read = dyn_cast<vector::TransferReadOp>(op)) return convert_load(at, read, use);
    if (is_matrix_product(op)) {
      if (use.role == Role::acc) return convert_product(at, cast<vector::ContractionOp>(op), use);
      return made(CastOp::create(at, type, tile_of(vector, {Role::acc, use.transposed})));
    }
    if (!OpTrait::hasElementwiseMappableTraits(op) || op->getNumResults() != 1) cannot(op, "feed");
    return convert_elementwise(at, op, use);
  }

  struct Placement {
    bool transposed;  ///< the vector's rows are the columns of memory
    Value stride;     ///< null for the last two dimensions of the memref
  };

  static Placement placement_of(ImplicitLocOpBuilder& at, VectorTransferOpInterface transfer) {
    constexpr int repeated = -1;
    auto memref = dyn_cast<MemRefType>(transfer.getShapedType());
    const auto dims =
        llvm::map_to_vector(transfer.getPermutationMap().getResults(), [](AffineExpr result) {
          const auto dim = dyn_cast<AffineDimExpr>(result);
          return dim ? static_cast<int>(dim.getPosition()) : repeated;
        });
    if (transfer.getMask() || isa<vector::MaskOp>(transfer->getParentOp()) || !memref ||
        dims.size() != 2 || isa<VectorType>(memref.getElementType())) {
      cannot(transfer, "move");
    }
    const auto [outer, inner] = std::minmax(dims[0], dims[1]);
    const bool transposed = dims[0] > dims[1];
    if (outer != repeated && outer == memref.getRank() - 2) return {transposed};
    if (inner == repeated || inner != memref.getRank() - 1 || !memref.isLastDimUnitStride())
      cannot(transfer, "move");
    const int64_t step = outer == repeated ? 0 : memref.getStridesAndOffset().first[outer];
    if (ShapedType::isStatic(step)) return {transposed, arith::ConstantIndexOp::create(at, step)};
    at.getContext()->loadDialect<memref::MemRefDialect>();
    return {transposed,
            memref::ExtractStridedMetadataOp::create(at, transfer.getBase()).getStrides()[outer]};
  }

  static SmallVector<Value> extent(ImplicitLocOpBuilder& at, VectorTransferOpInterface transfer,
                                   bool transposed) {
    if (!transfer.hasOutOfBoundsDim()) return {};
    at.getContext()->loadDialect<memref::MemRefDialect>();
    const auto along = [&](int result) -> Value {
      if (transfer.isDimInBounds(result)) {
        return arith::ConstantIndexOp::create(at, transfer.getVectorType().getDimSize(result));
      }
      const unsigned dim = transfer.getPermutationMap().getDimPosition(result);
      return at.createOrFold<arith::SubIOp>(at.createOrFold<memref::DimOp>(transfer.getBase(), dim),
                                            transfer.getIndices()[dim]);
    };
    return {along(transposed), along(!transposed)};
  }

  Value convert_load(ImplicitLocOpBuilder& at, vector::TransferReadOp read, Use use) {
    const auto [transposed, stride] = placement_of(at, read);
    const MatrixType type = type_of(read.getVector(), use);
    const SmallVector<Value> size = extent(at, read, use.transposed);
    const Value tile = made(LoadOp::create(at, type, read.getBase(), read.getIndices(), stride,
                                           size, transposed != use.transposed));
    const Value padding = read.getPadding();
    if (size.empty() || matchPattern(padding, m_Zero()) ||
        matchPattern(padding, m_PosZeroFloat())) {
      return tile;
    }
    auto map = MapOp::create(at, type, tile);
    Block* body =
        at.createBlock(&map.getRegion(), {}, {type.scalar(), at.getIndexType(), at.getIndexType()},
                       SmallVector<mlir::Location>(3, at.getLoc()));
    Value element = body->getArgument(0);
    for (const int dim : {0, 1}) {
      const Value is_inside = arith::CmpIOp::create(at, arith::CmpIPredicate::slt,
                                                    body->getArgument(dim + 1), size[dim]);
      element = arith::SelectOp::create(at, is_inside, element, padding);
    }
    YieldOp::create(at, element);
    return map;
  }

  Value convert_product(ImplicitLocOpBuilder& at, vector::ContractionOp op, Use use) {
    const SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    const AffineExpr m = maps[2].getResult(use.transposed), n = maps[2].getResult(!use.transposed);
    const int left = maps[0].getResultPosition(m) ? 0 : 1, right = 1 - left;
    Value a = op->getOperand(left), b = op->getOperand(right);
    Use a_use{Role::a, maps[left].getResult(0) != m}, b_use{Role::b, maps[right].getResult(1) != n};

    // The matrix unit widens as it multiplies.
    Operation *a_op = a.getDefiningOp(), *b_op = b.getDefiningOp();
    const auto widens = llvm::IsaAndPresentPred<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>;
    if (widens(a_op) && widens(b_op)) {
      const auto format = [](Operation* widening) {
        return format_of(getElementTypeOrSelf(widening->getOperand(0))).value_or(Elem::pred);
      };
      const std::optional<Elem> sum = sum_type(format(a_op), format(b_op));
      if (sum && (sum == format_of(getElementTypeOrSelf(op.getType())))) {
        replaced_.insert_range(std::array{a_op, b_op});
        a = a_op->getOperand(0);
        b = b_op->getOperand(0);
        a_use.is_unsigned = isa<arith::ExtUIOp>(a_op);
        b_use.is_unsigned = isa<arith::ExtUIOp>(b_op);
      }
    }
    const Value sums = tile_of(op.getAcc(), use), a_tile = tile_of(a, a_use);
    return made(MmaOp::create(at, sums.getType(), a_tile, tile_of(b, b_use), sums));
  }

  /// Adds to the body of `map` what `op` does to one element. No tile holds truth values, so the
  /// ops that make them come along.
  Value element_of(ImplicitLocOpBuilder& at, MapOp map, Operation* op, Use use) {
    IRMapping scalars;
    for (const Value operand : op->getOperands()) {
      if (!isa<VectorType>(operand.getType())) continue;
      Operation* source = operand.getDefiningOp();
      const Type element = getElementTypeOrSelf(operand);
      if (element.isInteger(1) && source != nullptr &&
          OpTrait::hasElementwiseMappableTraits(source)) {
        replaced_.insert(source);
        scalars.map(operand, element_of(at, map, source, use));
      } else {
        map.getInputsMutable().append(tile_of(operand, use));
        scalars.map(operand, map.getBody()->addArgument(element, op->getLoc()));
      }
    }
    Value result = at.clone(*op, scalars)->getResult(0);
    result.setType(getElementTypeOrSelf(result));
    return result;
  }

  Value convert_elementwise(ImplicitLocOpBuilder& at, Operation* op, Use use) {
    auto map = made(MapOp::create(at, type_of(op->getResult(0), use), ValueRange()));
    at.createBlock(&map.getRegion());
    YieldOp::create(at, element_of(at, map, op, {use.role, use.transposed}));
    return map;
  }

  /// A result of scf.for or scf.if, or an argument of a loop's body. The first use decides as what
  /// it is carried.
  Value convert_carried(Value vector, Use use) {
    Operation* op = vector.getDefiningOp();
    const auto argument = dyn_cast<BlockArgument>(vector);
    if (argument) op = argument.getOwner()->getParentOp();
    auto loop = dyn_cast<scf::ForOp>(op);
    if (argument && !loop) cannot(op, "carry");
    const unsigned number =
        argument ? argument.getArgNumber() - 1 : cast<OpResult>(vector).getResultNumber();
    const Value result = op->getResult(number);

    const auto [first, is_new] = carried_as_.try_emplace(result, use);
    if (!is_new) {
      if (first->second.transposed != use.transposed) cannot(op, "carry both ways round");
      const Value tile = tiles_.lookup({vector, first->second.key()});
      ImplicitLocOpBuilder at(op->getLoc(), op->getContext());
      at.setInsertionPointAfterValue(tile);
      return made(CastOp::create(at, type_of(vector, use), tile));
    }
    bridge(result, use);
    if (loop) {
      bridge(loop.getRegionIterArg(number), use);
      OpOperand& initial = loop.getInitArgsMutable()[number];
      initial.set(tile_of(initial.get(), use));
    }
    for (Region& region : op->getRegions()) {
      OpOperand& yielded = region.front().getTerminator()->getOpOperand(number);
      yielded.set(tile_of(yielded.get(), use));
    }
    return tiles_.lookup({vector, use.key()});
  }

  /// Stands for the tile that a vector will become, while other ops still read it as a vector.
  void bridge(Value vector, Use use) {
    ImplicitLocOpBuilder at(vector.getLoc(), vector.getContext());
    at.setInsertionPointAfterValue(vector);
    auto op = UnrealizedConversionCastOp::create(at, type_of(vector, use), vector);
    tiles_[{vector, use.key()}] = op.getResult(0);
    carried_.emplace_back(vector, op);
  }

  static constexpr int deepest = 2000;

  int depth_ = 0;
  DenseMap<std::pair<Value, int>, Value> tiles_;
  DenseMap<Value, Use> carried_as_;
  std::vector<std::pair<Value, Operation*>> carried_;
  DenseSet<Operation*> replaced_;
  std::vector<Operation*> made_;
};

/// Whether an index or an array that `op` makes of a value that differs by lane does so too.
bool keeps_lanes_apart(Operation* op) {
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    const auto divides = [](AffineExpr part) {
      return one_of(part.getKind(), AffineExprKind::FloorDiv, AffineExprKind::CeilDiv)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    };
    return !apply.getAffineMap().getResult(0).walk(divides).wasInterrupted();
  }
  return isa<arith::AddIOp, arith::MulIOp, arith::ShLIOp, arith::RemSIOp, arith::RemUIOp,
             arith::IndexCastOp, arith::IndexCastUIOp, memref::LoadOp>(op) ||
         (op->getNumRegions() == 0 &&
          llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>));
}

/// The products whose operands are not plainly each thread's own. Those that are stay vectors.
std::vector<Operation*> products_of_warps(Operation* module) {
  SetVector<Operation*> by_lane(llvm::from_range, ops_in(module, [](Operation* op) {
                                  return TypeSwitch<Operation*, bool>(op)
                                      .Case<gpu::ThreadIdOp, gpu::GlobalIdOp>([](auto id) {
                                        return id.getDimension() == gpu::Dimension::x;
                                      })
                                      .Default(isa<gpu::LaneIdOp>(op));
                                }));
  for (size_t i = 0; i < by_lane.size(); ++i) {
    by_lane.insert_range(llvm::make_filter_range(by_lane[i]->getUsers(), keeps_lanes_apart));
  }
  return ops_in(module,
                [&](Operation* op) { return is_matrix_product(op) && !by_lane.contains(op); });
}

/// The stores that the results of `products` reach.
SetVector<Operation*> stores_of(ArrayRef<Operation*> products) {
  SetVector<Value> reached;
  for (Operation* product : products) reached.insert(product->getResult(0));
  SetVector<Operation*> stores;
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand& use : reached[i].getUses()) {
      Operation* user = use.getOwner();
      if (isa<vector::TransferWriteOp>(user)) {
        stores.insert(user);
      } else if (auto loop = dyn_cast<scf::ForOp>(user)) {
        reached.insert(loop.getTiedLoopRegionIterArg(&use));
        reached.insert(loop.getTiedLoopResult(&use));
      } else if (isa<scf::YieldOp>(user) && isa<scf::ForOp, scf::IfOp>(user->getParentOp())) {
        reached.insert(user->getParentOp()->getResult(use.getOperandNumber()));
        if (auto around = dyn_cast<scf::ForOp>(user->getParentOp())) {
          reached.insert(around.getRegionIterArg(use.getOperandNumber()));
        }
      } else if (is_matrix_product(user) || isa<vector::TransposeOp>(user) ||
                 OpTrait::hasElementwiseMappableTraits(user)) {
        reached.insert_range(user->getResults());
      } else {
        cannot(user, "use");
      }
    }
  }
  return stores;
}

}  // namespace

void convert_contractions(Operation* module) {
  if (module->getContext()->getLoadedDialect<vector::VectorDialect>() == nullptr) return;
  module->getContext()->loadDialect<TileDialect>();
  Converter converter;
  for (Operation* store : stores_of(products_of_warps(module))) {
    converter.convert_store(cast<vector::TransferWriteOp>(store));
  }
  converter.finish(module);
}

}  // namespace warpmat::tile
