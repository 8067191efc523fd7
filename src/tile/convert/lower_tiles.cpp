// The tile dialect to the catalogue's instructions. A tile becomes an array of words.
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Conversion/ArithToLLVM/ArithToLLVM.h>
#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/Interfaces/FunctionInterfaces.h>
#include <mlir/Interfaces/LoopLikeInterface.h>
#include <mlir/Interfaces/ViewLikeInterface.h>

#include "check/marks.h"
#include "support/error.h"
#include "tile/convert/loads.h"
#include "tile/convert/stages.h"
#include "tile/convert/windows.h"
#include "tile/emit/exchange.h"
#include "tile/emit/product.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

Tile tile_of(Value value) { return cast<MatrixType>(value.getType()).tile(); }

bool is_tile_op(Operation* op) {
  return isa_and_present<TileDialect>(op->getDialect()) && !isa<YieldOp>(op) && !is_lowered(op);
}

/// Whether tiles only go from global memory to one kind of product and back.
bool is_plain_product(ArrayRef<Operation*> ops) {
  MmaOp first;
  return llvm::all_of(ops, [&](Operation* op) {
    if (auto mma = dyn_cast<MmaOp>(op)) {
      if (!first) first = mma;
      return mma.getA().getType() == first.getA().getType() &&
             mma.getB().getType() == first.getB().getType() && mma.getType() == first.getType();
    }
    if (!isa<LoadOp, StoreOp>(op)) return isa<SplatOp, MapOp>(op);
    return space_of(Access::of(op).memref.getType().getMemorySpace()) != Space::shared;
  });
}

void make_plan(Plan& plan, ArrayRef<Operation*> ops) {
  if (is_plain_product(ops)) plan.allow_reordering();
  for (Operation* op : ops) {
    if (auto load = dyn_cast<LoadOp>(op)) plan.note_load(tile_of(load), Access(load).major());
    if (isa<MapOp, ReduceOp>(op)) {
      for (const Value input : op->getOperands())
        plan.relate(tile_of(input), tile_of(op->getResult(0)));
    }
  }
  for (Operation* op : ops) {
    if (auto mma = dyn_cast<MmaOp>(op)) {
      on_behalf_of(op,
                   [&] { plan.multiply(tile_of(mma.getA()), tile_of(mma.getB()), tile_of(mma)); });
    }
  }
  for (Operation* op : ops) {
    if (op->getNumResults() == 1 && isa<MatrixType>(op->getResult(0).getType())) {
      on_behalf_of(op, [&] { plan.distribution(tile_of(op->getResult(0))); });
    }
  }
}

arith::AtomicRMWKind arithmetic_of(Reduction kind, Elem element) {
  using enum arith::AtomicRMWKind;
  const auto pick = [&](auto floating, auto with_sign, auto without) {
    return is_float(element)                            ? floating
           : info(element).kind == ElemKind::signed_int ? with_sign
                                                        : without;
  };
  switch (kind) {
    case Reduction::add: return pick(addf, addi, addi);
    case Reduction::mul: return pick(mulf, muli, muli);
    case Reduction::max: return pick(maxnumf, maxs, maxu);
    case Reduction::min: return pick(minnumf, mins, minu);
  }
  llvm_unreachable("not a Reduction");
}

/// Whether the body of a map can work on two halves at once.
bool works_on_pairs(MapOp map) {
  const Type half = map.getType().scalar();
  const auto is_own_half = [&](Value value) {
    return value.getType() == half && value.getParentBlock() == map.getBody();
  };
  return (half.isF16() || half.isBF16()) &&
         llvm::all_of(map.getBody()->getArguments(), is_own_half) &&
         llvm::all_of(*map.getBody(), [&](Operation& op) {
           return isa<YieldOp, arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
                      arith::MaximumFOp, arith::MinimumFOp>(op) &&
                  llvm::all_of(op.getOperands(), is_own_half);
         });
}

/// Lowers the arithmetic in the body of a map once, and not in each of its copies.
class Arithmetic {
 public:
  explicit Arithmetic(const LLVMTypeConverter& types) : types_(types), legal_(types.getContext()) {}

  void lower(MapOp map) {
    if (!patterns_) prepare();
    run_or_throw(types_.getContext(),
                 [&] { return applyPartialConversion(map, legal_, *patterns_); });
  }

 private:
  void prepare() {
    RewritePatternSet patterns(&types_.getContext());
    arith::populateArithToLLVMConversionPatterns(types_, patterns);
    patterns_ = std::move(patterns);
    // Later patterns look for the indices that they are given to be constants of `arith`.
    legal_.markUnknownOpDynamicallyLegal([](Operation* op) -> std::optional<bool> {
      const bool stays =
          !isa<arith::ArithDialect>(op->getDialect()) || op->getResult(0).getType().isIndex();
      return stays ? std::optional(true) : std::nullopt;
    });
  }

  const LLVMTypeConverter& types_;
  ConversionTarget legal_;
  std::optional<FrozenRewritePatternSet> patterns_;
};

/// What the functions of a module share.
struct Means {
  const Options& options;
  const LLVMTypeConverter& types;
  Plan plan{options.target, options.family};
  Arithmetic arithmetic{types};
};

class FunctionLowering {
 public:
  FunctionLowering(Operation* function, Means& means)
      : out_(function, means.options.target),
        plan_(means.plan),
        options_(means.options),
        types_(means.types),
        arithmetic_(means.arithmetic),
        ops_(ops_in(function, is_tile_op)) {
    find_crossed_buffers();
  }

  void run() {
    for (Operation* op : ops_) {
      if (!loads_.can_take(op)) loads_.finish();
      out_.move_before(op);
      on_behalf_of(op, [&] { lower(op); });
    }
    loads_.finish();
    // Only loops, branches and calls still need a tile as one value.
    for (Operation* op : llvm::reverse(ops_)) {
      if (!op->use_empty()) {
        const Values& words = words_.at(op->getResult(0));
        out_.move_before(op);
        op->getResult(0).replaceAllUsesWith(
            out_.build(Types::array(words.front().getType(), words.size()), words));
      }
      op->erase();
    }
  }

 private:
  void lower(Operation* op) {
    const auto define = [&](const Fragment& fragment) {
      const Value result = op->getResult(0);
      words_[result] = redistribute(out_, fragment, distribution(result)).words;
    };
    TypeSwitch<Operation*>(op)
        .Case([&](LoadOp load) { loads_.add(load, window(load, "load")); })
        .Case([&](StoreOp store) { lower_store(store); })
        .Case([&](MmaOp mma) { define(lower_mma(mma)); })
        .Case([&](SplatOp one) { define(splat(out_, distribution(one), stored(one.getValue()))); })
        .Case([&](MapOp map) { define(lower_map(map)); })
        .Case([&](CastOp cast) {
          mark("cast");
          define(fragment(cast.getSource()));
        })
        .Case([&](ReduceOp reduction) { define(lower_reduce(reduction)); })
        .Case([&](ExtractOp extract) {
          const Fragment source = fragment(extract.getTile());
          const Value element = extract_own(out_, source, own_index(extract));
          extract.replaceAllUsesWith(computable(element, extract.getType()));
        })
        .Case([&](InsertOp insert) {
          const Fragment source = fragment(insert.getTile());
          const Value index = own_index(insert);
          define(insert_own(out_, source, index, stored(insert.getValue())));
        });
  }

  const Distribution& distribution(Value tile) { return plan_.distribution(tile_of(tile)); }

  Fragment fragment(Value tile) {
    Fragment held{distribution(tile), words_.lookup(tile)};
    if (held.words.empty()) {
      held.words = out_.split(tile, held.distribution.words(), word_type(out_, held.distribution));
    }
    return held;
  }

  /// A scalar as a fragment holds it.
  Value stored(Value scalar) {
    const Value lowered = out_.as(scalar, types_.convertType(scalar.getType()));
    return Types::width(lowered.getType()) < 8 ? out_.resize(lowered, 8) : lowered;
  }
  /// The reverse.
  Value computable(Value element, Type type) {
    const int width = type.getIntOrFloatBitWidth();
    return out_.as(width < 8 ? out_.resize(element, width) : element, type);
  }

  void mark(std::string_view what, ArrayRef<Value> uniform = {}) {
    if (options_.mark_accesses)
      out_.call_once(formatted("{}{}", check::mark_prefix, what), uniform);
  }

  Window window(Operation* access, std::string_view verb) {
    Window found = window_of(out_, Access::of(access), alignments_, types_);
    mark(verb, found.uniform);
    return found;
  }

  /// Tiles are the warp's, so what it stores and loads must happen in order, whichever lanes do it.
  void find_crossed_buffers() {
    DenseMap<Value, Access> firsts;
    for (Operation* op : ops_) {
      if (!isa<LoadOp, StoreOp>(op)) continue;
      const Access access = Access::of(op);
      const Value buffer = buffer_of(access.memref);
      const auto [first, is_first] = firsts.try_emplace(buffer, access);
      if (is_first && !is_only_name(buffer)) crossed_.insert(buffer);
      if (is_first && !op->getParentOfType<LoopLikeOpInterface>()) continue;
      if (!meet_in_the_same_lanes(first->second, access)) crossed_.insert(buffer);
    }
  }

  /// Whether no other value leads to the buffer. A kernel's arguments are taken not to overlap.
  static bool is_only_name(Value buffer) {
    const auto argument = dyn_cast<BlockArgument>(buffer);
    if (!argument || !argument.getOwner()->isEntryBlock() ||
        !is_kernel(argument.getOwner()->getParentOp()))
      return false;
    return !is_handed_on(buffer);
  }

  static bool is_handed_on(Value memref) {
    return llvm::any_of(memref.getUsers(), [](Operation* user) {
      if (isa<ViewLikeOpInterface>(user)) return is_handed_on(user->getResult(0));
      return isa<CallOpInterface, SelectLikeOpInterface, RegionBranchOpInterface>(user) ||
             user->hasTrait<OpTrait::IsTerminator>();
    });
  }

  /// Whether an element that both reach is in the same lane for both.
  bool meet_in_the_same_lanes(const Access& one, const Access& other) {
    const Distribution& held = plan_.distribution(one.tile);
    return one.memref == other.memref && one.tile == other.tile &&
           one.is_on_grid(held.piece_size, alignments_) &&
           other.is_on_grid(held.piece_size, alignments_);
  }

  void lower_store(StoreOp op) {
    const bool crosses_lanes = crossed_.contains(buffer_of(op.getMemref()));
    const bool follows_another = op->getPrevNode() == last_crossing_;
    const Window target = window(op, "store");
    if (crosses_lanes && !follows_another) out_.synchronize(Scope::warp);
    store(out_, fragment(op.getTile()), target, plan_.movers());
    if (!crosses_lanes) return;
    out_.synchronize(Scope::warp);
    last_crossing_ = op;
  }

  Fragment lower_mma(MmaOp op) {
    const Fragment a = fragment(op.getA()), b = fragment(op.getB());
    const Distribution& sums = distribution(op);
    const Fragment c = op.getC()
                           ? fragment(op.getC())
                           : Fragment{sums, Values(sums.words(), out_.zero(word_type(out_, sums)))};
    return multiply_add(out_, plan_.multiply(a.distribution.tile, b.distribution.tile, sums.tile),
                        a, b, c);
  }

  /// A copy of the body of a map. If `type` is given, every value in the copy has it.
  Value apply_body(MapOp map, ArrayRef<Value> arguments, Type type = {}) {
    IRMapping values;
    values.map(map.getBody()->getArguments(), arguments);
    for (Operation& op : map.getBody()->without_terminator()) {
      Operation* copy = out_.builder().clone(op, values);
      if (type) copy->getResult(0).setType(type);
    }
    return values.lookupOrDefault(map.getBody()->getTerminator()->getOperand(0));
  }

  Fragment lower_map(MapOp map) {
    const ValueRange inputs = map.getInputs();
    const Distribution model = distribution(inputs.empty() ? Value(map) : inputs.front());
    const Distribution made = model.adapted_to(tile_of(map));
    Block& body = *map.getBody();
    const bool takes_pairs = made.is_dense() && works_on_pairs(map);
    // Padding must not divide by zero or read past a memref.
    const bool guards = made.is_padded() && !llvm::all_of(llvm::make_pointer_range(body), isPure);
    arithmetic_.lower(map);
    if (takes_pairs) return map_pairs(map, made);

    std::vector<Values> columns;
    for (const Value input : inputs) {
      columns.push_back(
          unpack(out_, redistribute(out_, fragment(input), model.adapted_to(tile_of(input)))));
    }
    const bool wants_position = body.getNumArguments() > inputs.size();
    const std::vector<Site> all =
        wants_position || guards ? sites(out_, made) : std::vector<Site>();
    Values results;
    for (int slot = 0; slot < made.slots(); ++slot) {
      Values arguments;
      for (const auto [column, type] : llvm::zip(columns, body.getArgumentTypes())) {
        arguments.push_back(computable(column[slot], type));
      }
      if (wants_position) {
        const Coordinates at = all[slot].coordinates(out_);
        for (const Value coordinate : {at.row, at.col}) {
          arguments.push_back(out_.as(out_.resize(coordinate, 64), out_.builder().getIndexType()));
        }
      }
      const Value is_inside =
          guards ? all[slot].is_within(out_, size_of(out_, made.tile)) : Value();
      results.push_back(out_.when(is_inside, out_.scalar(made.tile.element),
                                  [&] { return stored(apply_body(map, arguments)); }));
    }
    return pack(out_, made, results);
  }

  Fragment map_pairs(MapOp map, const Distribution& made) {
    std::vector<Values> columns;
    for (const Value input : map.getInputs()) columns.push_back(fragment(input).words);
    Fragment result{made};
    for (int word = 0; word < made.words(); ++word) {
      const auto pairs =
          llvm::map_to_vector(columns, [&](const Values& words) { return words[word]; });
      result.words.push_back(apply_body(map, pairs, word_type(out_, made)));
    }
    return result;
  }

  Fragment lower_reduce(ReduceOp op) {
    mark("reduction");
    OpBuilder& builder = out_.builder();
    const arith::AtomicRMWKind kind = arithmetic_of(op.getKind(), tile_of(op).element);
    const Value identity =
        arith::getIdentityValue(kind, op.getType().scalar(), builder, op.getLoc());
    return reduce(out_, fragment(op.getSource()),
                  op.getLine() == Line::row ? catalog::Dim::col : catalog::Dim::row, tile_of(op),
                  identity, [&](Value left, Value right) {
                    return arith::getReductionOp(kind, builder, op.getLoc(), left, right);
                  });
  }

  template <class Op>
  Value own_index(Op op) {
    const Tile tile = tile_of(op.getTile());
    const int64_t count = llvm::divideCeil(tile.rows * tile.cols, options_.target.wave);
    const int64_t number = getConstantIntValue(op.getIndex()).value_or(0);
    if (number < 0 || number >= count) {
      fail({}, "the index {} is out of bounds: a lane of {} owns {} elements of a {}x{} tile",
           number, options_.target.chip, count, tile.rows, tile.cols);
    }
    // Where slots are padded or repeated, a lane's own element is in another lane.
    if (!distribution(op.getTile()).is_exact()) mark("access to an element");
    return out_.resize(out_.as(op.getIndex(), out_.integer(64)), 32);
  }

  Emitter out_;
  Plan& plan_;
  const Options& options_;
  const LLVMTypeConverter& types_;
  Arithmetic& arithmetic_;
  std::vector<Operation*> ops_;
  Alignments alignments_;
  DenseSet<Value> crossed_;  ///< buffers of which several lanes may reach one element
  std::optional<Operation*> last_crossing_;
  DenseMap<Value, Values> words_;
  Loads loads_{out_, plan_, words_};
};

/// Lowers the functions under `scope`, which agree on how a tile of each type is held.
void lower_together(Operation* scope, Means& means) {
  Plan& plan = means.plan;
  plan.restart();
  make_plan(plan, ops_in(scope, is_tile_op));
  for (Operation* function :
       isa<FunctionOpInterface>(scope) ? std::vector{scope} : functions_in(scope)) {
    if (!function->getRegion(0).empty()) FunctionLowering(function, means).run();
  }
  // Nothing may be thrown through the walk that changes the types.
  std::optional<Diagnostic> failure;
  change_types(scope, [&](Type type, mlir::Location where) {
    const auto matrix = dyn_cast<MatrixType>(type);
    if (!matrix) return type;
    Result<Distribution> held = attempt([&] { return plan.distribution(matrix.tile()); });
    if (held) return Types::array(word_type(Types(type.getContext()), *held), held->words());
    failure = {place_of(where), held.error().message};
    return type;
  });
  if (failure) throw Error(*failure);
}

}  // namespace

void lower_tiles(Operation* module, const Options& options) {
  LLVMTypeConverter types(module->getContext());
  add_address_spaces(types, options.target);
  const std::vector<Operation*> functions = functions_in(module);
  const bool tiles_cross_calls = llvm::any_of(functions, [](Operation* op) {
    auto function = cast<FunctionOpInterface>(op);
    return llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<MatrixType>) ||
           llvm::any_of(function.getResultTypes(), llvm::IsaPred<MatrixType>);
  });
  Means means{options, types};
  for (Operation* scope : tiles_cross_calls ? std::vector{module} : functions) {
    lower_together(scope, means);
  }
}

}  // namespace warpmat::tile
