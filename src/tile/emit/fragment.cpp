#include "tile/emit/fragment.h"

#include <algorithm>
#include <map>
#include <string>

#include "support/error.h"

namespace warpmat::tile {
namespace {

using catalog::Dim;
using catalog::Form;
using catalog::Operand;
using enum Binary;

/// Whether a word is an LLVM value with arithmetic of its own: an element, or a pair of halves.
bool has_typed_words(const Distribution& distribution) {
  const Elem element = distribution.tile.element;
  return distribution.is_dense() && bits(element) >= (is_float(element) ? 16 : 32);
}

/// The same bits as values of type `to`.
Values regroup(Emitter& out, llvm::ArrayRef<Value> values, Type to) {
  if (values.front().getType() == to) return Values(values);
  const int from_bits = Types::width(values.front().getType()), to_bits = Types::width(to);
  const Type narrower = from_bits < to_bits ? values.front().getType() : to;
  const int part_bits = Types::width(narrower), ratio = std::max(from_bits, to_bits) / part_bits;
  const Type part = narrower.isIntOrFloat() ? narrower : out.integer(part_bits);
  const Type whole = Types::vector(part, ratio);
  Values result, parts;
  for (const Value value : values) {
    if (from_bits == to_bits) {
      result.push_back(out.bitcast(value, to));
    } else if (from_bits > to_bits) {
      for (const Value one : out.split(out.bitcast(value, whole), ratio, part)) {
        result.push_back(out.bitcast(one, to));
      }
    } else {
      parts.push_back(out.bitcast(value, part));
      if (std::ssize(parts) < ratio) continue;
      result.push_back(out.bitcast(out.build(whole, std::exchange(parts, {})), to));
    }
  }
  return result;
}

Type ir_type(Emitter& out, catalog::IrType type) {
  const int width = bits(type.element);
  return Types::vector(width < 8 ? out.integer(width) : out.scalar(type.element), type.count);
}

Values ir_values(Emitter& out, const Operand& operand, NamedOperands operands) {
  const Type type = ir_type(out, operand.ir_type);
  for (const auto& [name, values] : operands) {
    if (name != operand.name) continue;
    return operand.kind == catalog::OperandKind::fragment ? regroup(out, values, type)
                                                          : Values(values);
  }
  const int plainest = operand.legal.empty() ? 0 : operand.legal.front();
  Values defaults(operand.ir_values, plainest == 0 ? out.zero(type) : out.constant(plainest, type));
  return defaults;
}

/// An instruction that LLVM does not know, whose operands are 32-bit registers.
struct Assembly {
  std::string text, constraints;
  std::vector<const Operand*> inputs;
};

const Assembly& assembly_of(const Form& form) {
  thread_local std::map<const Form*, Assembly> known;
  Assembly& made = known[&form];
  if (!made.text.empty()) return made;
  std::vector<std::string_view> constraints;
  const std::string text = form.print_operands(form.syntaxes.front(), [&](const Operand& operand) {
    const bool is_input = operand.access == catalog::Access::in;
    if (is_input) made.inputs.push_back(&operand);
    std::vector<std::string> names;
    for (int i = 0; i < operand.ir_values; ++i) {
      names.push_back(formatted("${}", constraints.size()));
      constraints.emplace_back(is_input ? "r" : "=r");
    }
    const std::string list = formatted("{}", fmt::join(names, ", "));
    return operand.in_braces ? formatted("{{{}}}", list) : list;
  });
  made.text = formatted("{} {};", form.name, text);
  made.constraints = formatted("{}", fmt::join(constraints, ","));
  return made;
}

Values call_assembly(Emitter& out, const Form& form, NamedOperands operands,
                     llvm::ArrayRef<Type> results) {
  const Assembly& assembly = assembly_of(form);
  Values arguments;
  for (const Operand* input : assembly.inputs) {
    llvm::append_range(arguments, ir_values(out, *input, operands));
  }
  return out.call(assembly.text, assembly.constraints, results, arguments);
}

Values call_intrinsic(Emitter& out, const Form& form, NamedOperands operands,
                      llvm::ArrayRef<Type> results) {
  const catalog::Intrinsic& fullest = *std::ranges::max_element(
      form.intrinsics, {}, [](const catalog::Intrinsic& one) { return one.arguments.size(); });
  Values arguments;
  for (const catalog::Argument& argument : fullest.arguments) {
    if (argument.operand < 0) {
      arguments.push_back(out.constant(argument.constant, ir_type(out, {argument.constant_type})));
    } else {
      llvm::append_range(arguments, ir_values(out, form.operands[argument.operand], operands));
    }
  }
  return out.call(fullest.name, std::nullopt, results, arguments);
}

/// The row or column of each slot of an opaque piece, found by loading a matrix whose elements are
/// their own row or column numbers.
Values probe(Emitter& out, const Form& load, Dim dim) {
  const Operand& operand = *load.result();
  const int bytes = bits(operand.type) / 8;
  if (bytes == 0) {
    fail({},
         "{} holds {} only as whole {}x{} pieces that are aligned to {} bytes and {}-major; the "
         "family mma takes any tile",
         load.family, operand.type, operand.rows, operand.cols, load.memory.alignment,
         load.memory.major);
  }
  const bool by_rows = load.memory.major == catalog::Major::row;
  const int stride = by_rows ? operand.cols : operand.rows;
  std::string numbers(operand.rows * operand.cols * bytes, '\0');
  for (int i = 0; i < operand.rows * operand.cols; ++i) {
    numbers[i * bytes] = static_cast<char>((dim == Dim::row) == by_rows ? i / stride : i % stride);
  }
  const Tile tile{operand.rows, operand.cols, *find_elem(formatted("u{}", 8 * bytes))};
  const Distribution distribution = Distribution::like(operand, tile);
  const Value table = out.table(numbers, 32), step = out.i32(stride);
  Values found = unpack(out, {distribution, execute(out, load, {{"p", table}, {"stride", step}},
                                                    word_type(out, distribution))});
  for (Value& number : found) number = out.resize(number, 32);
  return found;
}

}  // namespace

Type word_type(const Types& types, const Distribution& distribution) {
  if (!has_typed_words(distribution)) return types.integer(32);
  return Types::vector(types.scalar(distribution.tile.element),
                       distribution.word_bits() / distribution.layout.slot_bits);
}

Values unpack(Emitter& out, const Fragment& fragment) {
  const Distribution& distribution = fragment.distribution;
  const catalog::Layout& layout = distribution.layout;
  const Type scalar = out.scalar(distribution.tile.element);
  const int word_bits = distribution.word_bits(), slots = layout.slots();
  Values elements;
  for (int piece = 0; piece < distribution.pieces(); ++piece) {
    const llvm::ArrayRef<Value> words = fragment.piece(piece);
    for (int slot = 0; slot < slots; ++slot) {
      const int bit = slot * layout.slot_bits + layout.first_bit;
      const int word = bit / word_bits, shift = bit % word_bits;
      if (has_typed_words(distribution)) {
        elements.push_back(out.extract(words[word], shift / layout.slot_bits, scalar));
        continue;
      }
      Value raw = out.apply(shr, words[word], shift);
      if (shift + layout.value_bits > 32) {
        raw = out.apply(bit_or, raw, out.apply(shl, words[word + 1], 32 - shift));
      }
      if (layout.value_bits < 8) raw = out.apply(rem, raw, 1 << layout.value_bits);
      elements.push_back(out.bitcast(out.resize(raw, Types::width(scalar)), scalar));
    }
  }
  return elements;
}

Fragment pack(Emitter& out, const Distribution& distribution, const Values& elements) {
  const catalog::Layout& layout = distribution.layout;
  const Type type = word_type(out, distribution);
  const int slots = layout.slots();
  Fragment fragment{distribution};
  for (int piece = 0; piece < distribution.pieces(); ++piece) {
    const auto held = llvm::ArrayRef(elements).slice(piece * slots, slots);
    if (has_typed_words(distribution)) {
      const int per_word = distribution.word_bits() / layout.slot_bits;
      for (int slot = 0; slot < slots; slot += per_word) {
        fragment.words.push_back(out.build(type, held.drop_front(slot).take_front(per_word)));
      }
      continue;
    }
    Values words(distribution.words_per_piece(), out.i32(0));
    for (int slot = 0; slot < slots; ++slot) {
      const int bit = slot * layout.slot_bits + layout.first_bit, word = bit / 32, shift = bit % 32;
      const Type raw_type = out.integer(Types::width(held[slot].getType()));
      const Value raw = out.resize(out.bitcast(held[slot], raw_type), 32);
      words[word] = out.apply(bit_or, words[word], out.apply(shl, raw, shift));
      if (shift + layout.value_bits > 32) words[word + 1] = out.apply(shr, raw, 32 - shift);
    }
    llvm::append_range(fragment.words, words);
  }
  return fragment;
}

Fragment splat(Emitter& out, const Distribution& distribution, Value element) {
  Tile one_piece = distribution.tile;
  one_piece.rows = one_piece.cols = 1;
  const Fragment piece =
      pack(out, distribution.adapted_to(one_piece), Values(distribution.layout.slots(), element));
  Fragment all{distribution};
  for (int i = 0; i < distribution.pieces(); ++i) llvm::append_range(all.words, piece.words);
  return all;
}

Values execute(Emitter& out, const Form& form, NamedOperands operands, Type word) {
  const auto call = form.intrinsics.empty() ? call_assembly : call_intrinsic;
  const Operand* result = form.result();
  if (result == nullptr) return call(out, form, operands, {});
  Type part = ir_type(out, result->ir_type);
  // Assembly can return a pair of halves in any register, which saves a cast for each.
  if (form.intrinsics.empty() && !word.isIntOrFloat() && part.isInteger(32)) part = word;
  const llvm::SmallVector<Type> parts(result->ir_values, part);
  return regroup(out, call(out, form, operands, parts), word);
}

Value offset_along(Emitter& out, const catalog::Digits& digits, Dim dim, Value number) {
  Value sum = out.i32(0);
  int weight = 1;
  for (const catalog::Digit& digit : digits) {
    if (digit.dim == dim) {
      const Value value = out.apply(rem, out.apply(div, number, weight), digit.count);
      sum = out.apply(add, sum, out.apply(mul, value, digit.step));
    }
    weight *= digit.count;
  }
  return sum;
}

Coordinates Site::coordinates(Emitter& out) const {
  return {out.apply(add, by_lane.row, fixed.row), out.apply(add, by_lane.col, fixed.col)};
}

Value Site::is_within(Emitter& out, Coordinates limits) const {
  const auto is_before = [&](Value limit, Value lane_part, Dim dim) -> Value {
    if (!limit || out.known(limit) > fixed.along(dim) + reach.along(dim)) return {};
    return out.apply(less, lane_part, out.apply(add, limit, -fixed.along(dim)));
  };
  const Value row = is_before(limits.row, by_lane.row, Dim::row);
  const Value col = is_before(limits.col, by_lane.col, Dim::col);
  return row && col ? out.apply(bit_and, row, col) : row ? row : col;
}

std::vector<Site> sites(Emitter& out, const Distribution& distribution) {
  const catalog::Layout& layout = distribution.layout;
  std::vector<Site> all(distribution.slots());
  if (distribution.is_opaque()) {
    const Values rows = probe(out, *distribution.opaque_load, Dim::row);
    const Values cols = probe(out, *distribution.opaque_load, Dim::col);
    for (size_t slot = 0; slot < all.size(); ++slot) {
      all[slot] = {.by_lane = {rows[slot % rows.size()], cols[slot % rows.size()]},
                   .fixed = distribution.origin(slot / rows.size()),
                   .reach = distribution.piece_size + Position{-1, -1}};
    }
    return all;
  }
  const Coordinates by_lane{offset_along(out, layout.lane, Dim::row, out.lane()),
                            offset_along(out, layout.lane, Dim::col, out.lane())};
  const Position reach = distribution.position(layout.lanes() - 1, 0);
  for (size_t slot = 0; slot < all.size(); ++slot) {
    all[slot] = {by_lane, distribution.position(0, slot), reach};
  }
  return all;
}

}  // namespace warpmat::tile
