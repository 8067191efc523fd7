#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "catalog/declare/family.h"
#include "catalog/declare/operands.h"
#include "catalog/declare/rules.h"

// What NVIDIA's families share.
namespace warpmat::catalog::nvidia {

using enum Chip;
using enum Dim;
using enum Elem;

// The PTX manual divides a warp into eight groups of four lanes. A group holds a row of A or C, or
// a column of B, and its lanes take turns at one register's worth each.

/// How many elements share a register.
constexpr int16_t packed(int slot_bits) { return std::max(1, 32 / slot_bits); }

/// A, m x k, with each element in `slot_bits` bits.
constexpr Layout a_layout(int m, int k, int slot_bits) {
  const int run = packed(slot_bits);
  return {.lane = {digit(col, 4, run), {row, 8, 1}},
          .slot = {digit(col, run, 1), digit(row, m / 8, 8), digit(col, k / (4 * run), 4 * run)},
          .slot_bits = static_cast<uint8_t>(slot_bits)};
}

/// B, k x n.
constexpr Layout b_layout(int k, int n, int slot_bits) {
  const int run = packed(slot_bits);
  return {.lane = {digit(row, 4, run), {col, 8, 1}},
          .slot = {digit(row, run, 1), digit(row, k / (4 * run), 4 * run), digit(col, n / 8, 8)},
          .slot_bits = static_cast<uint8_t>(slot_bits)};
}

/// C or D, m x n, of any type.
constexpr Layout accumulator_layout(int m, int n) {
  return {.lane = {{col, 4, 2}, {row, 8, 1}},
          .slot = {{col, 2, 1}, digit(row, m / 8, 8), digit(col, n / 8, 8)}};
}

/// Sparse A stores half of each group of this many columns.
constexpr int sparse_group(int slot_bits) { return slot_bits == 32 ? 2 : slot_bits == 4 ? 8 : 4; }

/// Sparse A, 16 x k: a dense A whose elements are the stored halves of the groups.
constexpr Layout sparse_a_layout(int k, int element_bits) {
  const int group = sparse_group(element_bits);
  return in_groups(a_layout(16, k / group, element_bits * group / 2), group);
}

/// The positions of what sparse A stores, four bits for each group. Where one register of each
/// lane is more than enough, the selector says which lanes are read.
constexpr Layout metadata_layout(int k, int element_bits) {
  const int group = sparse_group(element_bits);
  const int groups = k / group;
  const Digit choices = digit(selector, 16 / groups, 1);
  const Layout wide{.lane = {digit(col, groups / 4, 4), choices, {row, 8, 1}},
                    .slot = {{col, 4, 1}, {row, 2, 8}}};
  const Layout narrow{.lane = {{row, 2, 8}, digit(col, groups / 8, 8), choices, {row, 8, 1}},
                      .slot = {{col, 8, 1}}};
  return in_groups(element_bits >= 16 ? wide : narrow, group);
}

/// The operands "meta" and "selector", for a layout of the metadata.
inline std::vector<Operand> sparsity_operands(const Layout& metadata) {
  const int choices = metadata.element_at(metadata.lanes() - 1, 0).selector + 1;
  return {described(bare(fragment("meta", b4, metadata)),
                    "for each group of columns of A, two 2-bit positions of what is stored"),
          immediate("selector", u32, "which lanes of each four hold the metadata", below(choices))};
}

/// Under .kind::f8f6f4 and its like, every element takes a byte, and e2m1 sits in the middle of it.
constexpr Layout in_bytes(Layout layout, Elem type) {
  layout.first_bit = type == e2m1 ? 2 : 0;
  layout.value_bits = layout.slot_bits - (8 - bits(type));
  return layout;
}

constexpr bool is_fp8(Elem type) { return one_of(type, e4m3, e5m2); }
constexpr bool is_f8f6f4(Elem type) { return one_of(type, e4m3, e5m2, e3m2, e2m3, e2m1); }

/// Whether A and B can be multiplied: they differ at most in sign, or among the small floats.
constexpr bool go_together(Elem a, Elem b) {
  return a == b || (is_int(a) && is_int(b) && bits(a) == bits(b)) || (is_f8f6f4(a) && is_f8f6f4(b));
}

/// ".f16, .bf16 or .tf32"
template <class T>
std::string qualifiers(const std::vector<T>& values) {
  return alternatives(values, [](const T& one) { return formatted(".{}", one); });
}

/// The rule that inputs of these types come in these shapes.
template <class V>
Rule<V> shapes_for(const std::vector<Elem>& inputs, const std::vector<Shape>& shapes) {
  return {formatted("the shape for {} is {}", qualifiers(inputs), qualifiers(shapes)),
          implies(&V::a, inputs, &V::shape, shapes)};
}

/// The rule that inputs of these types are summed in those.
template <class V>
Rule<V> sums_for(const std::vector<Elem>& inputs, const std::vector<Elem>& sums) {
  return {formatted("products of {} are summed in {}", qualifiers(inputs), qualifiers(sums)),
          implies(&V::a, inputs, &V::d, sums)};
}

template <class V>
Axis<V> rounding_axis() {
  using enum Rounding;
  return spelled_axis("rnd", &V::rounding,
                      {{std::nullopt, ""}, {rn, "rn"}, {rz, "rz"}, {rm, "rm"}, {rp, "rp"}});
}

template <class V>
Axis<V> bit_op_axis() {
  using enum Product;
  return spelled_axis("bitop", &V::product,
                      {{multiply, ""}, {xor_popc, "xor.popc"}, {and_popc, "and.popc"}});
}

/// LLVM ends a name with just enough types to tell the variants apart.
inline std::string llvm_types(Elem a, Elem b) {
  if (is_f8f6f4(a)) return "{dtype}.{atype}.{btype}.{ctype}";
  if (a == f16) return "{dtype}.{ctype}";
  return a == b ? "{atype}" : "{atype}.{btype}";
}

/// How the types of a product are told: by its qualifiers alone, or as one of these kinds.
enum class Kind : uint8_t { none, f16, tf32, i8, f8f6f4, mxf8f6f4, mxf4, mxf4nvf4 };

constexpr std::string_view name_of(Kind kind) {
  constexpr std::array names{"",           "kind::f16",     "kind::tf32",
                             "kind::i8",   "kind::f8f6f4",  "kind::mxf8f6f4",
                             "kind::mxf4", "kind::mxf4nvf4"};
  return names.at(static_cast<size_t>(kind));
}

/// Where tcgen05 is, and with the sm_120 family, the 8-bit forms of ldmatrix and stmatrix.
inline constexpr Availability datacenter_blackwell = families_of({sm_100f, sm_110f}, ptx_isa(8, 6));
inline constexpr Availability rtx_blackwell = families_of({sm_120f}, ptx_isa(8, 7));

inline constexpr Shape m8n8k4{8, 8, 4}, m8n8k16{8, 8, 16}, m8n8k32{8, 8, 32}, m8n8k128{8, 8, 128};
inline constexpr Shape m16n8k4{16, 8, 4}, m16n8k8{16, 8, 8}, m16n8k16{16, 8, 16},
    m16n8k32{16, 8, 32}, m16n8k64{16, 8, 64}, m16n8k128{16, 8, 128}, m16n8k256{16, 8, 256};

}  // namespace warpmat::catalog::nvidia
