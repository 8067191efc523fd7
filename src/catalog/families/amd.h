#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "catalog/declare/family.h"
#include "catalog/declare/operands.h"
#include "catalog/declare/rules.h"

// What AMD's families share.
namespace warpmat::catalog::amd {

using enum Dim;
using enum Elem;
using enum Generation;

/// A type as a mnemonic spells it.
constexpr std::string_view spelled(Elem type) {
  switch (type) {
    case s8: return "i8";
    case s32: return "i32";
    case tf32: return "xf32";
    case e4m3:
    case e4m3fnuz: return "fp8";
    case e5m2:
    case e5m2fnuz: return "bf8";
    default: return name_of(type);
  }
}

/// "16x16x4"
inline std::string spelled(Shape shape) { return formatted("{}x{}x{}", shape.m, shape.n, shape.k); }

/// An axis whose values are written as a mnemonic has them.
template <class V, class T>
Axis<V> mnemonic_axis(std::string_view name, T V::* field,
                      const std::type_identity_t<std::vector<T>>& values) {
  std::vector<std::pair<T, std::string>> texts;
  texts.reserve(values.size());
  for (const T& value : values) texts.emplace_back(value, spelled(value));
  return spelled_axis(name, field, std::move(texts));
}

template <class T>
std::string any_of(const std::vector<T>& values) {
  return alternatives(values, [](const T& one) { return spelled(one); });
}

/// The rule that inputs of these types come in these shapes.
template <class V>
Rule<V> shapes_for(const std::vector<Elem>& inputs, const std::vector<Shape>& shapes) {
  return {formatted("the shape for {} is {}", any_of(inputs), any_of(shapes)),
          implies(&V::a, inputs, &V::shape, shapes)};
}

/// The rule that inputs of these types are summed in those.
template <class V>
Rule<V> sums_for(const std::vector<Elem>& inputs, const std::vector<Elem>& sums) {
  return {formatted("products of {} are summed in {}", any_of(inputs), any_of(sums)),
          implies(&V::a, inputs, &V::d, sums)};
}

constexpr bool is_fp8(Elem type) { return is_float(type) && bits(type) == 8; }
constexpr bool is_fnuz(Elem type) { return one_of(type, e4m3fnuz, e5m2fnuz); }

template <class V>
Rule<V> inputs_go_together() {
  return {"A and B have the same type, or are fp8 and bf8", [](const V& v) {
            return v.a == v.b || (is_fp8(v.a) && is_fp8(v.b) && is_fnuz(v.a) == is_fnuz(v.b));
          }};
}

/// The end of a mnemonic, which names B apart only among the 8-bit floats.
inline std::string input_types(Elem a, Elem b) {
  return is_fp8(a) || a != b ? "{atype}_{btype}" : "{atype}";
}

/// LLVM's name for most instructions: the mnemonic with dots.
inline std::string llvm_name(std::string mnemonic) {
  std::ranges::replace(mnemonic, '_', '.');
  return "llvm.amdgcn" + mnemonic.substr(1);
}

/// The formats that "f8f6f4" stands for, in the order of their codes.
inline std::vector<Elem> f8f6f4() { return {e4m3, e5m2, e2m3, e3m2, e2m1}; }

/// The operand that has to say which of those an input is.
inline Operand format_code(std::string_view name, Elem type) {
  const std::vector<Elem> formats = f8f6f4();
  return immediate(name, b32, "the input's format: 0 e4m3, 1 e5m2, 2 e2m3, 3 e3m2, 4 e2m1",
                   {static_cast<int>(std::ranges::find(formats, type) - formats.begin())});
}

/// A lane holds at most this many k in a row: 128 bits of them, or 32 of the narrow floats.
constexpr int longest_run(Elem type) { return bits(type) < 8 ? 32 : 128 / bits(type); }

/// A, m x k, in each of `blocks`. A lane has one row, and the groups of lanes that share the rows
/// take turns at `run` columns each.
constexpr Layout a_layout(int lanes, int m, int k, int blocks, int run) {
  const int groups = lanes / (m * blocks);
  run = std::min(run, k / groups);
  return {.lane = {digit(row, m, 1), digit(block, blocks, 1), digit(col, groups, run)},
          .slot = {digit(col, run, 1), digit(col, k / (groups * run), groups * run)}};
}

/// B has the layout of A, transposed.
constexpr Layout transposed(Layout layout) {
  for (Digits* digits : {&layout.lane, &layout.slot}) {
    Digits swapped;
    for (const Digit& one : *digits) {
      swapped.push_back({one.dim == row   ? col
                         : one.dim == col ? row
                                          : one.dim,
                         one.count, one.step});
    }
    *digits = swapped;
  }
  return layout;
}

/// A matrix that LLVM takes as one vector of `ir_element`.
inline Operand packed(std::string_view name, Elem type, const Layout& layout, Elem ir_element) {
  const int registers = fragment(name, type, layout, {}).registers;
  Operand operand = fragment(name, type, layout, {ir_element, registers * 32 / bits(ir_element)});
  if (type == iu8) return holding(operand, {s8, u8});
  if (type == iu4) return holding(operand, {s4, u4});
  return operand;
}

/// What LLVM makes vectors of: the type itself if it is a wide float, and otherwise integers.
constexpr Elem ir_element(Elem type, bool has_bfloat) {
  if (type == bf16) return has_bfloat ? bf16 : b16;
  if (type == tf32) return f32;
  return one_of(type, f16, f32, f64) ? type : b32;
}

/// Sparse A, from a layout of its groups of four columns.
inline Operand sparse_a(Elem type, Layout groups, Elem ir_element) {
  groups.slot_bits = 2 * bits(type);
  return packed("a", type, in_groups(groups, 4), ir_element);
}

/// The metadata of those groups. Where they fill less than a register, it holds several sets.
inline Operand metadata(Layout groups) {
  groups.slot.push_back(digit(selector, std::max(1, 8 / groups.slots()), 1));
  return described(packed("meta", b4, in_groups(groups, 4), groups.slots() > 8 ? b64 : b32),
                   "for each four columns of A, the two 2-bit positions of what is stored");
}

inline std::vector<int> metadata_sets(const Operand& meta) {
  return below(meta.layout.element_at(0, meta.layout.slots() - 1).selector + 1);
}

}  // namespace warpmat::catalog::amd
