#include "tile/emit/emitter.h"

#include <bit>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Support/xxhash.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Matchers.h>

#include "support/few.h"
#include "support/text.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

ArrayRef<Type> optional_type(const Type& type) { return {&type, type ? 1U : 0U}; }

}  // namespace

Type Types::integer(int bits) const { return IntegerType::get(context_, bits); }

Type Types::scalar(Elem element) const {
  switch (element) {
    case Elem::f16: return Float16Type::get(context_);
    case Elem::bf16: return BFloat16Type::get(context_);
    case Elem::f32: return Float32Type::get(context_);
    case Elem::f64: return Float64Type::get(context_);
    default: return integer(std::max(8, bits(element)));
  }
}

Type Types::pointer(Space space) const {
  return LLVM::LLVMPointerType::get(context_, static_cast<unsigned>(space));
}

Type Types::vector(Type element, int count) {
  return count == 1 ? element : VectorType::get(count, element);
}

Type Types::array(Type element, int count) { return LLVM::LLVMArrayType::get(element, count); }

Type Types::structure(Type element, int count) {
  return LLVM::LLVMStructType::getLiteral(element.getContext(), SmallVector<Type>(count, element));
}

int Types::width(Type scalar_or_vector) {
  const auto shaped = dyn_cast<VectorType>(scalar_or_vector);
  return shaped ? shaped.getNumElements() * shaped.getElementTypeBitWidth()
                : scalar_or_vector.getIntOrFloatBitWidth();
}

struct Emitter::State {
  explicit State(Operation* function)
      : ops(function->getContext()),
        where(function->getLoc()),
        entry(&function->getRegion(0).front()),
        module(&function->getParentRegion()->front()) {}

  template <class Op, class... Args>
  Op create(Args&&... arguments) {
    return Op::create(ops, where, std::forward<Args>(arguments)...);
  }

  /// The value of `make`, written at the function's entry.
  Value at_entry(function_ref<Value()> make) {
    const OpBuilder::InsertionGuard guard(ops);
    if (last_at_entry != nullptr) {
      ops.setInsertionPointAfter(last_at_entry);
    } else {
      ops.setInsertionPointToStart(entry);
    }
    const Value value = make();
    last_at_entry = value.getDefiningOp();
    invariant.insert(value);
    return value;
  }

  /// The value of a pure op, which `kind` tells from others with these operands.
  Value pure(const void* kind, Value left, Value right, function_ref<Value()> make) {
    const bool is_invariant = invariant.contains(left) && invariant.contains(right);
    if (around != nullptr && !is_invariant) {
      if (const Value before = computed.lookup({around, kind, left, right})) return before;
    }
    Value& cached = computed[{is_invariant ? nullptr : ops.getBlock(), kind, left, right}];
    return cached ? cached : cached = is_invariant ? at_entry(make) : make();
  }

  Value binary(Binary op, Value left, Value right) {
    static constexpr std::array<char, static_cast<size_t>(Binary::equal) + 1> kinds{};
    return pure(&kinds[static_cast<size_t>(op)], left, right, [&]() -> Value {
      switch (op) {
        case Binary::add: return create<LLVM::AddOp>(left, right);
        case Binary::mul: return create<LLVM::MulOp>(left, right);
        case Binary::div: return create<LLVM::UDivOp>(left, right);
        case Binary::rem: return create<LLVM::URemOp>(left, right);
        case Binary::shl: return create<LLVM::ShlOp>(left, right);
        case Binary::shr: return create<LLVM::LShrOp>(left, right);
        case Binary::bit_and: return create<LLVM::AndOp>(left, right);
        case Binary::bit_or: return create<LLVM::OrOp>(left, right);
        case Binary::bit_xor: return create<LLVM::XOrOp>(left, right);
        case Binary::less: return create<LLVM::ICmpOp>(LLVM::ICmpPredicate::slt, left, right);
        case Binary::equal: return create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, left, right);
      }
      llvm_unreachable("not a Binary");
    });
  }

  StringAttr text(StringRef letters) {
    StringAttr& cached = texts[letters];
    return cached ? cached : cached = ops.getStringAttr(letters);
  }

  /// Runs `declare` at the start of the module, unless that has a symbol of this name.
  void declare_once(StringRef name, function_ref<void()> declare) {
    if (SymbolTable::lookupSymbolIn(module->getParentOp(), name) != nullptr) return;
    const OpBuilder::InsertionGuard guard(ops);
    ops.setInsertionPointToStart(module);
    declare();
  }

  OpBuilder ops;
  mlir::Location where;
  Block* entry;
  Block* module;
  Block* around = nullptr;  ///< the block of the branch whose arm is being written
  Operation* last_at_entry = nullptr;
  Value lane;
  DenseSet<Value> invariant;
  DenseSet<std::pair<Block*, uint64_t>> calls;
  DenseMap<std::pair<Type, uint64_t>, Value> constants;
  DenseMap<Value, int64_t> values_of_constants;
  DenseMap<Type, Value> zeros;
  DenseMap<Value, Value> starts;
  llvm::StringMap<StringAttr> texts;
  DenseMap<std::tuple<Block*, const void*, Value, Value>, Value> computed;
};

Emitter::Emitter(Operation* function, const Target& target)
    : Types(function->getContext()), target_(target), state_(std::make_unique<State>(function)) {
  function->getContext()->loadDialect<LLVM::LLVMDialect, TileDialect>();
}

Emitter::~Emitter() = default;

void Emitter::move_before(Operation* op) {
  state_->ops.setInsertionPoint(op);
  stand_for(op);
}

void Emitter::stand_for(Operation* op) { state_->where = op->getLoc(); }

OpBuilder& Emitter::builder() { return state_->ops; }

Value Emitter::constant(int64_t value, Type integer_type) {
  value = llvm::SignExtend64(value, width(integer_type));
  Value& cached = state_->constants[{integer_type, value}];
  if (!cached) {
    cached =
        state_->at_entry([&] { return state_->create<LLVM::ConstantOp>(integer_type, value); });
    state_->values_of_constants[cached] = value;
  }
  return cached;
}

Value Emitter::zero(Type type) {
  if (type.isInteger()) return constant(0, type);
  Value& cached = state_->zeros[type];
  if (!cached) cached = state_->at_entry([&] { return state_->create<LLVM::ZeroOp>(type); });
  return cached;
}

std::optional<int64_t> Emitter::known(Value value) const {
  const auto found = state_->values_of_constants.find(value);
  return found == state_->values_of_constants.end() ? std::nullopt : std::optional(found->second);
}

Value Emitter::apply(Binary op, Value left, int64_t right) {
  using enum Binary;
  const std::optional<uint64_t> first = known(left);
  if (first && op == add) return constant(*first + right, left.getType());
  if (first && op == mul) return constant(*first * right, left.getType());
  if (right == 0 && one_of(op, add, shl, shr, bit_or, bit_xor)) return left;
  if (right == 0 && one_of(op, mul, bit_and)) return zero(left.getType());
  if (first == 0 && one_of(op, div, rem, shl, shr, bit_and)) return left;
  if (std::has_single_bit(static_cast<uint64_t>(right))) {
    const int places = std::countr_zero(static_cast<uint64_t>(right));
    if (op == mul) return apply(shl, left, places);
    if (op == div) return apply(shr, left, places);
    if (op == rem) return apply(bit_and, left, right - 1);
  }
  return state_->binary(op, left, constant(right, left.getType()));
}

Value Emitter::apply(Binary op, Value left, Value right) {
  using enum Binary;
  if (known(left) && one_of(op, add, mul, bit_and, bit_or, bit_xor)) std::swap(left, right);
  const std::optional<int64_t> second = known(right);
  return second ? apply(op, left, *second) : state_->binary(op, left, right);
}

Value Emitter::select(Value condition, Value if_true, Value if_false) {
  return state_->create<LLVM::SelectOp>(condition, if_true, if_false);
}

Value Emitter::resize(Value integer_value, int bits) {
  const int from = width(integer_value.getType());
  if (from == bits) return integer_value;
  if (const std::optional<uint64_t> value = known(integer_value)) {
    return constant(*value & llvm::maskTrailingOnes<uint64_t>(from), integer(bits));
  }
  return state_->pure(integer(bits).getAsOpaquePointer(), integer_value, integer_value,
                      [&]() -> Value {
                        if (bits < from)
                          return state_->create<LLVM::TruncOp>(integer(bits), integer_value);
                        return state_->create<LLVM::ZExtOp>(integer(bits), integer_value);
                      });
}

Value Emitter::bitcast(Value value, Type type) {
  if (auto earlier = value.getDefiningOp<LLVM::BitcastOp>()) value = earlier.getArg();
  if (value.getType() == type) return value;
  return state_->pure(type.getAsOpaquePointer(), value, value, [&]() -> Value {
    if (isa<LLVM::LLVMPointerType>(value.getType())) {
      return state_->create<LLVM::PtrToIntOp>(type, value);
    }
    return state_->create<LLVM::BitcastOp>(type, value);
  });
}

Value Emitter::convert_float(Value value, Type type) {
  if (value.getType() == type) return value;
  if (width(type) < width(value.getType())) return state_->create<LLVM::FPTruncOp>(type, value);
  return state_->create<LLVM::FPExtOp>(type, value);
}

Value Emitter::as(Value value, Type type) {
  if (value.getType() == type) return value;
  if (APInt number; type.isSignlessInteger() && matchPattern(value, m_ConstantInt(&number))) {
    return constant(number.getSExtValue(), type);
  }
  return state_->pure(type.getAsOpaquePointer(), value, {}, [&] {
    return state_->create<UnrealizedConversionCastOp>(type, value).getResult(0);
  });
}

Value Emitter::extract(Value whole, int index, Type part) {
  if (whole.getType() == part) return whole;
  if (isa<VectorType>(whole.getType())) {
    return state_->create<LLVM::ExtractElementOp>(whole, i32(index));
  }
  return state_->create<LLVM::ExtractValueOp>(part, whole, ArrayRef<int64_t>{index});
}

Values Emitter::split(Value whole, int count, Type part) {
  if (whole.getType() == part) return {whole};
  auto op = state_->create<SplitOp>(SmallVector<Type>(count, part), whole);
  return {op.result_begin(), op.result_end()};
}

Value Emitter::field(Value whole, ArrayRef<int64_t> path) {
  return state_->pure(builder().getDenseI64ArrayAttr(path).getAsOpaquePointer(), whole, {},
                      [&] { return state_->create<LLVM::ExtractValueOp>(whole, path); });
}

Value Emitter::start_of(Value memref, Type descriptor) {
  const auto read = [&] { return field(as(memref, descriptor), 1); };
  if (!isa<BlockArgument>(memref) || memref.getParentBlock() != state_->entry) return read();
  Value& cached = state_->starts[memref];
  return cached ? cached : cached = state_->at_entry(read);
}

Value Emitter::build(Type whole, ArrayRef<Value> parts) {
  if (parts.front().getType() == whole) return parts.front();
  return state_->create<JoinOp>(whole, parts);
}

Value Emitter::advance(Value pointer, Value count, int element_bits) {
  if (known(count) == 0) return pointer;
  const Type element = integer(element_bits);
  return state_->pure(element.getAsOpaquePointer(), pointer, count, [&] {
    return state_->create<LLVM::GEPOp>(pointer.getType(), element, pointer, ValueRange(count));
  });
}

Value Emitter::pointer_to(Address address) {
  if (address.offset == 0 || !llvm::isInt<LLVM::kGEPConstantBitWidth>(address.offset)) {
    return advance(address.pointer, i64(address.offset), 8);
  }
  return state_->create<LLVM::GEPOp>(address.pointer.getType(), integer(8), address.pointer,
                                     ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(address.offset)));
}

Value Emitter::load(Type type, Address address, int alignment) {
  return state_->create<ReadOp>(type, address.pointer, address.offset, alignment);
}

void Emitter::store(Value value, Address address, int alignment) {
  state_->create<WriteOp>(value, address.pointer, address.offset, alignment);
}

void Emitter::update_byte(Binary op, Value pointer, Value operand) {
  state_->create<LLVM::AtomicRMWOp>(
      op == Binary::bit_and ? LLVM::AtomicBinOp::_and : LLVM::AtomicBinOp::_or, pointer,
      resize(operand, 8), LLVM::AtomicOrdering::monotonic);
}

Value Emitter::table(std::string_view bytes, int alignment) {
  const std::string name = "__warpmat_table_" + llvm::utohexstr(llvm::xxh3_64bits(bytes));
  state_->declare_once(name, [&] {
    state_->create<LLVM::GlobalOp>(array(integer(8), bytes.size()), /*isConstant=*/true,
                                   LLVM::Linkage::Internal, name, builder().getStringAttr(bytes),
                                   alignment, static_cast<unsigned>(Space::global));
  });
  return state_->create<LLVM::AddressOfOp>(pointer(Space::global), name);
}

Value Emitter::when(Value condition, Type result, function_ref<Value()> body) {
  if (!condition) return body();
  const Values joined = either(condition, optional_type(result), [&](bool holds) {
    const Value value = holds ? body() : result ? zero(result) : Value();
    return result ? Values{value} : Values();
  });
  return result ? joined.front() : Value();
}

Values Emitter::either(Value condition, ArrayRef<Type> results, function_ref<Values(bool)> body) {
  builder().getContext()->loadDialect<scf::SCFDialect>();
  auto branch = state_->create<scf::IfOp>(results, condition, /*addThenBlock=*/true,
                                          /*addElseBlock=*/true);
  const OpBuilder::InsertionGuard guard(builder());
  const llvm::SaveAndRestore outside(state_->around, branch->getBlock());
  for (const bool holds : {true, false}) {
    builder().setInsertionPointToStart(holds ? branch.thenBlock() : branch.elseBlock());
    state_->create<scf::YieldOp>(body(holds));
  }
  if (results.empty() && llvm::hasSingleElement(*branch.elseBlock())) branch.elseBlock()->erase();
  return {branch.result_begin(), branch.result_end()};
}

Values Emitter::call(std::string_view callee, std::optional<std::string_view> constraints,
                     ArrayRef<Type> results, ArrayRef<Value> arguments) {
  const StringAttr name = state_->text(callee);
  Operation* op =
      constraints ? state_->create<AssemblyOp>(results, name, state_->text(*constraints), arguments)
                        .getOperation()
                  : state_->create<CallOp>(results, name, arguments).getOperation();
  return {op->result_begin(), op->result_end()};
}

Value Emitter::intrinsic(std::string_view name, Type result, ArrayRef<Value> arguments) {
  const Values results = call(name, std::nullopt, optional_type(result), arguments);
  return result ? results.front() : Value();
}

Value Emitter::special_register(std::string_view nvidia, std::string_view amd,
                                std::string_view dim) {
  return intrinsic(vendor_of(target_.chip) == Vendor::nvidia
                       ? formatted("llvm.nvvm.read.ptx.sreg.{}.{}", nvidia, dim)
                       : formatted("llvm.amdgcn.{}.{}", amd, dim),
                   integer(32));
}

void Emitter::run_if(Value condition, function_ref<void()> body) {
  const std::optional<int64_t> holds = condition ? known(condition) : 1;
  if (holds == 0) return;
  when(holds ? Value() : condition, {}, [&] { return body(), Value(); });
}

void Emitter::call_once(std::string_view name, ArrayRef<Value> arguments) {
  const uint64_t hash = llvm::hash_combine(StringRef(name), llvm::hash_combine_range(arguments));
  if (state_->calls.insert({builder().getBlock(), hash}).second) intrinsic(name, {}, arguments);
}

Value Emitter::at_entry(function_ref<Value()> make) { return state_->at_entry(make); }

Value Emitter::lane() {
  if (state_->lane) return state_->lane;
  const auto read = [&](std::string_view name, ArrayRef<Value> arguments) {
    return state_->lane = state_->at_entry([&] { return intrinsic(name, integer(32), arguments); });
  };
  if (vendor_of(target_.chip) == Vendor::nvidia) return read("llvm.nvvm.read.ptx.sreg.laneid", {});
  const Value low = read("llvm.amdgcn.mbcnt.lo", {i32(-1), i32(0)});
  return target_.wave == 32 ? low : read("llvm.amdgcn.mbcnt.hi", {i32(-1), low});
}

Value Emitter::shuffle(Value value, Value source_lane) {
  const Type type = value.getType(), word = integer(32);
  const int bits = width(type);
  if (bits > 32) {
    const Value pair = bitcast(value, vector(word, 2));
    const Value low = shuffle(extract(pair, 0, word), source_lane);
    return bitcast(build(pair.getType(), {low, shuffle(extract(pair, 1, word), source_lane)}),
                   type);
  }
  const Value sent = resize(bitcast(value, integer(bits)), 32);
  const Value received =
      vendor_of(target_.chip) == Vendor::nvidia
          ? intrinsic("llvm.nvvm.shfl.sync.idx.i32", word, {i32(-1), sent, source_lane, i32(31)})
          : intrinsic("llvm.amdgcn.ds.bpermute", word, {apply(Binary::mul, source_lane, 4), sent});
  return bitcast(resize(received, bits), type);
}

void Emitter::synchronize(Scope scope) {
  const bool in_warp = scope == Scope::warp;
  if (vendor_of(target_.chip) == Vendor::nvidia) {
    intrinsic(in_warp ? "llvm.nvvm.bar.warp.sync" : "llvm.nvvm.barrier.cta.sync.aligned.all", {},
              i32(in_warp ? -1 : 0));
    return;
  }
  const StringRef among = in_warp ? "wavefront" : "workgroup";
  state_->create<LLVM::FenceOp>(LLVM::AtomicOrdering::release, among);
  intrinsic(in_warp ? "llvm.amdgcn.wave.barrier" : "llvm.amdgcn.s.barrier", {});
  state_->create<LLVM::FenceOp>(LLVM::AtomicOrdering::acquire, among);
}

}  // namespace warpmat::tile
