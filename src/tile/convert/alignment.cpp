#include "tile/convert/alignment.h"

#include <bit>

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Matchers.h>
#include <mlir/Interfaces/FunctionInterfaces.h>

#include "tile/convert/stages.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// More than any access needs, and small enough that products do not overflow.
constexpr int64_t plenty = 1024;
constexpr int deepest_search = 200;

int64_t divisor_of(int64_t number) {
  return int64_t{1} << std::countr_zero<uint64_t>(number | plenty);
}

int64_t element_bits(MemRefType type) {
  const Type scalar = getElementTypeOrSelf(type.getElementType());
  return divisor_of(scalars_per_element(type) *
                    (scalar.isIntOrFloat() ? scalar.getIntOrFloatBitWidth() : 8));
}

/// In bytes, of the buffer that a function's argument or an op makes. 0 if it is not known.
int64_t buffer_alignment_of(Value memref) {
  if (const auto argument = dyn_cast<BlockArgument>(memref)) {
    auto function = dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
    if (!function || !argument.getOwner()->isEntryBlock()) return 0;

    const auto given =
        function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), "llvm.align");
    return given ? given.getInt() : is_kernel(function) ? buffer_alignment : 0;
  }
  auto use = memref.getDefiningOp<memref::GetGlobalOp>();
  if (!use) return 0;
  return SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(use, use.getNameAttr())
      .getAlignment()
      .value_or(0);
}

}  // namespace

int64_t Alignments::divisor(Value integer) { return known(integer); }

const Alignments::Strides& Alignments::strides(MemRefType type) {
  const auto [entry, is_new] = strides_.try_emplace(type.getAsOpaquePointer());
  if (is_new) std::tie(entry->second.steps, entry->second.offset) = type.getStridesAndOffset();
  return entry->second;
}

int64_t Alignments::known(Value value) {
  if (const int64_t found = known_.lookup(value)) return found;
  const auto memref = dyn_cast<MemRefType>(value.getType());
  const int64_t least = known_[value] = memref ? element_bits(memref) : 1;
  if (depth_ == deepest_search) return least;
  ++depth_;
  const int64_t derived = memref ? derive_memref(value) : derive_integer(value);
  --depth_;
  return known_[value] = derived > 0 ? divisor_of(derived) : least;
}

int64_t Alignments::derive_integer(Value integer) {
  if (APInt number; matchPattern(integer, m_ConstantInt(&number))) {
    return divisor_of(number.sextOrTrunc(64).getSExtValue());
  }
  if (const auto argument = dyn_cast<BlockArgument>(integer)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (!loop) return 1;
    if (argument == loop.getInductionVar()) {
      return std::min(known(loop.getLowerBound()), known(loop.getStep()));
    }
    auto step = loop.getTiedLoopYieldedValue(argument)->get().getDefiningOp<arith::AddIOp>();
    if (!step || step.getLhs() != argument) return 1;
    return std::min(known(loop.getTiedLoopInit(argument)->get()), known(step.getRhs()));
  }
  Operation* op = integer.getDefiningOp();
  const auto of = [&](int operand) { return known(op->getOperand(operand)); };
  const StringRef name = op->getName().getStringRef();
  if (isa<arith::MulIOp>(op) || name == "index.mul") return of(0) * of(1);
  if (isa<arith::AndIOp>(op)) return std::max(of(0), of(1));
  if (isa<arith::SelectOp>(op)) return std::min(of(1), of(2));
  if (isa<arith::AddIOp, arith::SubIOp, arith::OrIOp, arith::XOrIOp, arith::RemSIOp, arith::RemUIOp,
          arith::MinSIOp, arith::MinUIOp, arith::MaxSIOp, arith::MaxUIOp>(op) ||
      name == "index.add" || name == "index.sub") {
    return std::min(of(0), of(1));
  }
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp, arith::ExtUIOp,
          arith::TruncIOp>(op)) {
    return of(0);
  }
  if (APInt places;
      isa<arith::ShLIOp>(op) && matchPattern(op->getOperand(1), m_ConstantInt(&places))) {
    return of(0) << places.getLimitedValue(16);
  }
  return 1;
}

int64_t Alignments::derive_memref(Value memref) {
  auto type = cast<MemRefType>(memref.getType());
  const auto of = [&](OpFoldResult number) {
    const std::optional<int64_t> fixed = getConstantIntValue(number);
    return fixed ? divisor_of(*fixed) : known(cast<Value>(number));
  };
  if (!type.getLayout().isIdentity() && !type.isStrided()) return 0;
  const int64_t offset = strides(type).offset;
  const int64_t offset_bits =
      element_bits(type) * (ShapedType::isDynamic(offset) ? 1 : divisor_of(offset));
  if (const int64_t bytes = buffer_alignment_of(memref)) {
    return std::min(8 * divisor_of(bytes), offset_bits);
  }
  Operation* op = memref.getDefiningOp();
  if (auto subview = dyn_cast_or_null<memref::SubViewOp>(op)) {
    int64_t bits = known(subview.getSource());
    for (const auto [dim, start] : llvm::enumerate(subview.getMixedOffsets())) {
      bits =
          std::min(bits, of(start) * stride_divisor(subview.getSource(), dim) * element_bits(type));
    }
    return bits;
  }
  if (auto view = dyn_cast_or_null<memref::ViewOp>(op)) {
    return std::min(known(view.getSource()), 8 * known(view.getByteShift()));
  }
  if (auto promise = dyn_cast_or_null<memref::AssumeAlignmentOp>(op)) {
    // As MLIR lowers it, the promise is of the first element.
    const int64_t bits = 8 * divisor_of(promise.getAlignment());
    return std::max(known(promise.getMemref()),
                    ShapedType::isDynamic(offset) ? bits : std::min(bits, offset_bits));
  }
  if (auto cast = dyn_cast_or_null<memref::ReinterpretCastOp>(op)) {
    // Its offset counts from the start of the buffer.
    return std::min(8 * buffer_alignment_of(cast.getSource()),
                    of(cast.getMixedOffsets().front()) * element_bits(type));
  }
  const bool keeps_address =
      isa_and_present<memref::CastOp, memref::MemorySpaceCastOp, memref::CollapseShapeOp,
                      memref::ExpandShapeOp, memref::TransposeOp>(op);
  return keeps_address && isa<MemRefType>(op->getOperand(0).getType()) ? known(op->getOperand(0))
                                                                       : 0;
}

int64_t Alignments::stride_divisor(Value memref, int dim) {
  const auto type = cast<MemRefType>(memref.getType());
  const int64_t stride = strides(type).steps[dim];
  if (!ShapedType::isDynamic(stride)) return divisor_of(stride);
  int64_t product = 1;
  if (type.getLayout().isIdentity()) {
    for (const int64_t size : type.getShape().drop_front(dim + 1)) {
      if (!ShapedType::isDynamic(size)) product = divisor_of(product * divisor_of(size));
    }
  } else if (auto cast = memref.getDefiningOp<memref::ReinterpretCastOp>()) {
    if (const auto given = dyn_cast<Value>(cast.getMixedStrides()[dim])) product = known(given);
  }
  return product;
}

int64_t Alignments::element_alignment(Value memref, ValueRange indices) {
  int64_t bits = known(memref);
  for (const auto [dim, index] : llvm::enumerate(indices)) {
    bits = std::min(bits, known(index) * stride_divisor(memref, dim) *
                              element_bits(cast<MemRefType>(memref.getType())));
  }
  return bits;
}

int64_t scalars_per_element(MemRefType type) {
  const auto vector = dyn_cast<VectorType>(type.getElementType());
  if (!vector || vector.getRank() == 0) return 1;
  // LLVM pads a vector to a power of two.
  const uint64_t last = vector.getShape().back();
  return vector.getNumElements() / last * std::bit_ceil(last);
}

Value buffer_of(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>()) memref = view.getViewSource();
  return memref;
}

bool is_private(Value memref) {
  const Value buffer = buffer_of(memref);
  const auto type = dyn_cast<BaseMemRefType>(buffer.getType());
  const Space space = type ? space_of(type.getMemorySpace()) : Space::generic;
  return space == Space::local ||
         (space == Space::generic && buffer.getDefiningOp<memref::AllocaOp>());
}

}  // namespace warpmat::tile
