// The epilogue works on vectors of all of a lane's elements, so its ops are copied only once.
#include "matmul/emit/epilogue.h"

#include <mlir/IR/Operation.h>

#include "matmul/emit/erf.h"
#include "matmul/emit/layouts.h"

namespace warpmat::matmul {
namespace {

Value as_vector(Builder& out, const Values& elements) {
  return out.build(Builder::vector(elements.front().getType(), static_cast<int>(elements.size())),
                   elements);
}

Fragment as_fragment(Builder& out, Value vector, const Distribution& held) {
  if (held.layout.slots() * bits(held.tile.element) % held.word_bits() != 0) {
    Values elements(held.slots());
    for (int i = 0; i < held.slots(); ++i)
      elements[i] = out.extract(vector, i, out.scalar(held.tile.element));
    return pack(out, held, elements);
  }
  const Type raw = out.integer(held.word_bits());
  const Value words = out.bitcast(vector, Builder::vector(raw, held.words()));
  Fragment fragment{held};
  for (int i = 0; i < held.words(); ++i) {
    fragment.words.push_back(out.bitcast(out.extract(words, i, raw), word_type(out, held)));
  }
  return fragment;
}

/// The same lanes for a tile of one row or one column.
Distribution flattened(const Distribution& held, Dim dim) {
  catalog::Digits lane, slot;
  for (const catalog::Digit& one : held.layout.lane) {
    lane.push_back(one.dim == dim ? digit(Dim::copy, one.count) : one);
  }
  for (const catalog::Digit& one : held.layout.slot) {
    if (one.dim != dim) slot.push_back(one);
  }
  tile::Tile line = held.tile;
  (dim == Dim::row ? line.rows : line.cols) = 1;
  return distribution_of(line, lane, slot);
}

/// A row or column that is broadcast is loaded once.
Values load_input(Builder& out, const Problem& problem, const View& view, const Distribution& model,
                  Place place) {
  Distribution distinct = model.adapted_to({model.tile.rows, model.tile.cols, view.element});
  const bool has_rows = !view.stride[Axis::m].is(0), has_cols = !view.stride[Axis::n].is(0);
  if (!has_rows) distinct = flattened(distinct, Dim::row);
  if (!has_cols) distinct = flattened(distinct, Dim::col);
  place.is_ragged[Axis::m] &= has_rows;
  place.is_ragged[Axis::n] &= has_cols;

  const Values loaded =
      unpack(out, load(out, distinct, window_at(out, problem, view, place, distinct.tile), {}));
  Values elements;
  for (int slot = 0; slot < model.slots(); ++slot) {
    const Position at = model.position(0, slot);
    elements.push_back(loaded[distinct.slot_of({has_rows ? at.row : 0, has_cols ? at.col : 0})]);
  }
  return elements;
}

Values indices_along(Builder& out, Axis axis, const Distribution& model, const Place& place) {
  Values indices;
  for (const tile::Site& site : sites(out, model)) {
    const tile::Coordinates in_tile = site.coordinates(out);
    // No loop runs along `split`, which stands for a dimension of one element.
    const Int index = axis == Axis::m       ? place.at[axis] + out.of(in_tile.row)
                      : axis == Axis::n     ? place.at[axis] + out.of(in_tile.col)
                      : axis == Axis::batch ? place.at[axis]
                                            : out.number(0);
    indices.push_back(index.in_bits(64));
  }
  return indices;
}

Value apply_op(Builder& out, const Step& step, const Values& operands, int count) {
  const std::string_view name = step.name;
  if (name.ends_with("divsi") || name.ends_with("divui") ||
      one_of(name, "arith.remsi", "arith.remui")) {
    // Past a ragged edge the inputs are zeros, and a division by zero is undefined.
    const mlir::Type own = step.op->getResult(0).getType();
    const mlir::Type type = own.isIndex() ? out.integer(64) : own;
    Values divisors;
    for (int i = 0; i < count; ++i) {
      const Value one = out.extract(operands[1], i, type);
      divisors.push_back(
          out.select(out.apply(tile::Binary::equal, one, 0), out.constant(1, one.getType()), one));
    }
    return out.elementwise(step.op, {operands[0], as_vector(out, divisors)}, count);
  }
  const auto converted = [&](Value value, Elem type) {
    return out.convert_float(value, Builder::vector(out.scalar(type), count));
  };
  // Most epilogues are just this, and then leave nothing for MLIR's patterns to convert.
  if (name == "arith.truncf" && step.op->getAttrs().empty() &&
      one_of(step.type, Elem::f16, Elem::bf16))
    return converted(operands.front(), *step.type);
  if (name != "math.erf" || !step.type || bits(*step.type) < 16)
    return out.elementwise(step.op, operands, count);
  const Value wide = converted(operands.front(), std::max(*step.type, Elem::f32));
  return converted(error_function(out, wide, count), *step.type);
}

}  // namespace

std::vector<Fragment> apply_epilogue(Builder& out, const Problem& problem, const Fragment& sums,
                                     const Place& place) {
  const Epilogue& epilogue = problem.epilogue;
  const Distribution& model = sums.distribution;
  Values vectors(epilogue.steps.size());
  const std::function<Value(int)> vector_of = [&](int index) {
    const Step& step = epilogue.steps[index];
    Value& vector = vectors[index];
    if (vector) return vector;
    switch (step.kind) {
      case Step::Kind::sum: return vector = as_vector(out, unpack(out, sums));
      case Step::Kind::input:
        return vector = as_vector(
                   out, load_input(out, problem, epilogue.inputs[step.which], model, place));
      case Step::Kind::index:
        return vector =
                   as_vector(out, indices_along(out, static_cast<Axis>(step.which), model, place));
      case Step::Kind::scalar:
        return vector = out.broadcast(out.argument(step.which), model.slots());
      case Step::Kind::op: break;
    }
    Values operands;
    for (const int operand : step.operands) operands.push_back(vector_of(operand));
    return vector = apply_op(out, step, operands, model.slots());
  };

  std::vector<Fragment> results;
  for (const auto& [view, step] : epilogue.outputs) {
    const Distribution held = model.adapted_to({model.tile.rows, model.tile.cols, view.element});
    results.push_back(epilogue.steps[step].kind == Step::Kind::sum
                          ? sums
                          : as_fragment(out, vector_of(step), held));
  }
  return results;
}

void finish(Builder& out, const Problem& problem, const Fragment& sums, const Place& place) {
  const std::vector<Fragment> results = apply_epilogue(out, problem, sums, place);
  for (const auto& [output, result] : llvm::zip(problem.epilogue.outputs, results)) {
    store(out, result, window_at(out, problem, output.view, place, result.distribution.tile), {});
  }
}

}  // namespace warpmat::matmul
