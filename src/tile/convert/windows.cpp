#include "tile/convert/windows.h"

#include <mlir/Conversion/LLVMCommon/TypeConverter.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>
#include <mlir/Interfaces/LoopLikeInterface.h>

#include "support/error.h"
#include "tile/convert/stages.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

/// Fails if the tile ends after the memref does, even with the least that unknown indices can be.
void check_bounds(const Emitter& out, const Access& access, const Window& window,
                  ArrayRef<int64_t> strides) {
  const MemRefType type = access.memref.getType();
  const std::optional<int64_t> row_step = out.known(window.row_step.value);
  const std::optional<int64_t> col_step = out.known(window.col_step.value);
  if (const std::optional<int64_t> given = access.stride ? getConstantIntValue(access.stride) : 0;
      given && *given < 0) {
    fail({}, "the stride, {}, is negative", *given);
  }
  if (!access.extent.empty() || !type.hasStaticShape() || !row_step || !col_step ||
      llvm::any_of(strides, [](int64_t stride) { return stride < 0; })) {
    return;
  }
  using Wide = __int128;
  Wide first = 0, size = 1;
  bool is_exact = true;
  for (const auto [index, length, stride] : llvm::zip(access.indices, type.getShape(), strides)) {
    const std::optional<int64_t> number = getConstantIntValue(index);
    is_exact = is_exact && number;
    first += Wide{number.value_or(0)} * stride;
    size += Wide{length - 1} * stride;
  }
  first *= scalars_per_element(type);
  size *= scalars_per_element(type);
  const Tile& tile = access.tile;
  const Wide last = first + Wide{tile.rows - 1} * *row_step + Wide{tile.cols - 1} * *col_step;
  if (last >= size || (is_exact && first < 0)) {
    fail(
        {},
        "this {}x{} tile, with a stride of {}, is out of bounds: it reaches element {} of a memref "
        "that spans {}",
        tile.rows, tile.cols, access.transpose ? *col_step : *row_step, last >= size ? last : first,
        size);
  }
}

/// Adds `index * step` to the way to a window, each term of a sum to the part where it belongs.
/// Returns the part that is constant.
uint64_t add_to_way(Emitter& out, Window& window, Value index, const Amount& step,
                    Alignments& alignments, int depth = 4) {
  if (auto sum = index.getDefiningOp<arith::AddIOp>(); sum && depth > 0) {
    const uint64_t first = add_to_way(out, window, sum.getLhs(), step, alignments, depth - 1);
    return first + add_to_way(out, window, sum.getRhs(), step, alignments, depth - 1);
  }
  const std::optional<uint64_t> number = getConstantIntValue(index),
                                known_step = out.known(step.value);
  if (number == 0 || (number && known_step)) return *number * known_step.value_or(0);
  Operation* around = out.builder().getBlock()->getParentOp();
  Operation* loop =
      isa<LoopLikeOpInterface>(around) ? around : around->getParentOfType<LoopLikeOpInterface>();
  const bool moves = loop != nullptr && loop->isAncestor(index.getParentBlock()->getParentOp());
  Value& part = moves ? window.moving : window.steady;
  part = out.apply(Binary::add, part,
                   out.apply(Binary::mul, out.as(index, out.integer(64)), step.value));
  if (moves) {
    window.moving_multiple =
        std::min(window.moving_multiple, alignments.divisor(index) * step.multiple_of);
  }
  return 0;
}

Value without_constant_term(Value index) {
  auto sum = index.getDefiningOp<arith::AddIOp>();
  return sum && getConstantIntValue(sum.getRhs()) ? sum.getLhs() : index;
}

}  // namespace

Access Access::of(Operation* load_or_store) {
  auto load = dyn_cast<LoadOp>(load_or_store);
  return load ? Access(load) : Access(cast<StoreOp>(load_or_store));
}

bool Access::is_on_grid(Position piece_size, Alignments& alignments) const {
  const MemRefType type = memref.getType();
  if (tile.role != Role::acc || transpose || indices.size() < 2 ||
      space_of(type.getMemorySpace()) == Space::shared) {
    return false;
  }
  const ArrayRef<int64_t> steps = ArrayRef(alignments.strides(type).steps).take_back(2);
  return steps[1] == 1 && (!stride || getConstantIntValue(stride) == steps[0]) &&
         alignments.divisor(indices.drop_back().back()) >= piece_size.row &&
         alignments.divisor(indices.back()) >= piece_size.col;
}

catalog::Major Access::major() const {
  const bool has_rows = stride || memref.getType().isLastDimUnitStride();
  return has_rows != transpose ? catalog::Major::row : catalog::Major::col;
}

Window window_of(Emitter& out, const Access& access, Alignments& alignments,
                 const LLVMTypeConverter& types) {
  const MemRefType type = access.memref.getType();
  const Space space = space_of(type.getMemorySpace());
  const Type lowered = types.convertType(type);
  if (is_private(access.memref) || !lowered ||
      !one_of(space, Space::generic, Space::global, Space::shared)) {
    fail({},
         "a tile lies in global or workgroup memory, which a warp shares, but this memref is {}",
         is_private(access.memref) ? "private to each thread" : "in another space");
  }
  // The fields of a descriptor are two pointers, the offset, the sizes and the strides.
  const auto& [strides, start] = alignments.strides(type);
  const auto amount = [&](Value index) {
    return Amount{out.as(index, out.integer(64)), alignments.divisor(index)};
  };
  const auto number = [&](int64_t given, ArrayRef<int64_t> field) {
    return ShapedType::isDynamic(given) ? out.field(out.as(access.memref, lowered), field)
                                        : out.i64(given);
  };
  Window window{.base = out.start_of(access.memref, lowered),
                .space = space,
                .moving = out.i64(0),
                .moving_multiple = INT64_MAX / 2 + 1,
                .alignment_bits = alignments.element_alignment(access.memref, access.indices)};
  const int64_t scalars = scalars_per_element(type);
  window.steady = out.apply(Binary::mul, number(start, 2), scalars);
  window.uniform = {window.base, window.steady};
  SmallVector<Amount> steps;
  uint64_t fixed = 0;
  for (const auto [dim, index] : llvm::enumerate(access.indices)) {
    steps.push_back({number(strides[dim], {4, static_cast<int64_t>(dim)}),
                     alignments.stride_divisor(access.memref, dim)});
    const Amount step{out.apply(Binary::mul, steps.back().value, scalars),
                      steps.back().multiple_of};
    fixed += add_to_way(out, window, index, step, alignments);
    if (getConstantIntValue(index)) continue;
    window.uniform.push_back(out.as(without_constant_term(index), out.integer(64)));
  }
  window.fixed = static_cast<int64_t>(fixed);
  if (access.stride) steps = {amount(access.stride), {out.i64(1)}};
  window.row_step = steps[steps.size() - 2];
  window.col_step = steps.back();
  window.uniform.push_back(window.row_step.value);
  if (access.transpose) std::swap(window.row_step, window.col_step);
  if (!access.extent.empty()) {
    window.rows = amount(access.extent[0]);
    window.cols = amount(access.extent[1]);
    window.uniform.insert(window.uniform.end(), {window.rows.value, window.cols.value});
  }
  llvm::erase_if(window.uniform, [&](Value value) { return out.known(value).has_value(); });
  check_bounds(out, access, window, strides);
  return window;
}

}  // namespace warpmat::tile
