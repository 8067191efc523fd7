// MFMA and SMFMAC: the dense and the sparse products of AMD's CDNA chips, over waves of 64.
#include <bit>

#include "catalog/families/amd.h"

namespace warpmat::catalog {
namespace {

using namespace amd;

struct Mfma {
  Elem d, a, b;
  Shape shape;
  bool four_bf16;  ///< gfx90a's "_1k": four bf16 a lane, where gfx908 has two
  bool scaled;
};

/// 32x32x8, and 32x32x4 in each of two blocks.
constexpr Shape s(int m, int k, int blocks = 1) { return {m, m, k, blocks}; }

/// The five shapes in which a lane holds `k` elements of A.
std::vector<Shape> with_k_a_lane(int k) {
  return {s(32, k, 2), s(16, k, 4), s(4, k, 16), s(32, 2 * k), s(16, 4 * k)};
}

int k_a_lane(const Mfma& v) { return v.shape.m * v.shape.k * v.shape.blocks / 64; }

std::vector<Shape> all_shapes() {
  std::vector<Shape> all{s(4, 4, 4)};
  for (const int k : {1, 2, 4}) std::ranges::copy(with_k_a_lane(k), std::back_inserter(all));
  for (const int k : {8, 16, 32}) all.insert(all.end(), {s(32, 2 * k), s(16, 4 * k)});
  return all;
}

/// A lane has a column of D. It takes rows four at a time, or one at a time in f64.
Layout accumulator_layout(const Mfma& v) {
  const auto [m, n, k, blocks] = v.shape;
  const int run = v.d == f64 ? 1 : 4;
  const int blocks_in_lanes = m == 4 ? blocks : 1;
  const int groups = 64 / (n * blocks_in_lanes);
  return {.lane = {digit(col, n, 1), digit(block, blocks_in_lanes, 1), digit(row, groups, run)},
          .slot = {digit(row, run, 1), digit(row, m / (groups * run), groups * run),
                   digit(block, blocks / blocks_in_lanes, 1)}};
}

Operand accumulator(std::string_view name, const Mfma& v) {
  return packed(name, v.d, accumulator_layout(v), ir_element(v.d, false));
}

std::vector<Operand> matrices(const Mfma& v) {
  const auto layout = [&](Elem type) {
    return a_layout(64, v.shape.m, v.shape.k, v.shape.blocks, longest_run(type));
  };
  const auto element = [&](Elem type) {
    return bits(type) == 8 && k_a_lane(v) == 8 ? b64 : ir_element(type, k_a_lane(v) == 8);
  };
  return {written(accumulator("d", v)), packed("a", v.a, layout(v.a), element(v.a)),
          packed("b", v.b, transposed(layout(v.b)), element(v.b)), accumulator("c", v)};
}

/// `since_cdna3` is false for gfx908 and gfx90a.
std::vector<Operand> dense_operands(const Mfma& v, bool since_cdna3) {
  const int blocks = v.a == f64 ? 1 : v.shape.blocks;
  const bool has_blgp = since_cdna3 ? blocks > 1 || one_of(v.a, f32, f64) : v.a != f64;
  std::vector<Operand> all = matrices(v);
  append(all, {immediate("cbsz", b32, "each 2^cbsz blocks share one block's A",
                         below(std::bit_width(unsigned(blocks)))),
               immediate("abid", b32, "which of them that is; less than 2^cbsz", below(blocks)),
               immediate("blgp", b32,
                         v.a == f64 && has_blgp
                             ? "bits 0, 1 and 2 negate A, B and C; written neg:[a,b,c]"
                             : "B is read from other lanes: 1 and 2 repeat a half of the wave, 3 "
                               "rotates it by 16, and 4 to 7 repeat a quarter",
                         below(has_blgp ? 8 : 1))});
  return all;
}

std::vector<std::string> dense_syntax(const Mfma& v) {
  return {v.a == f64 ? "d, a, b, c" : "d, a, b, c cbsz:cbsz abid:abid blgp:blgp"};
}

std::vector<IntrinsicSpec> dense_intrinsic(const std::string& ending) {
  return {{"llvm.amdgcn.mfma.{dtype}." + ending, 0, {"a", "b", "c", "cbsz", "abid", "blgp"}}};
}

Behaviour dense(const Mfma& v) { return {.shape = v.shape, .lanes = 64}; }

std::vector<Rule<Mfma>> with_type_rules(std::vector<Rule<Mfma>> rules) {
  rules.insert(rules.end(),
               {inputs_go_together<Mfma>(),
                sums_for<Mfma>({f32, tf32, f16, bf16, e4m3fnuz, e5m2fnuz, e4m3, e5m2}, {f32}),
                sums_for<Mfma>({s8}, {s32}), sums_for<Mfma>({f64}, {f64})});
  return rules;
}

/// gfx942 has 8-bit floats of its own, and gfx950 the standard ones under the same names.
std::vector<Need<Mfma>> with_fp8_needs(std::vector<Need<Mfma>> needs) {
  needs.insert(needs.end(),
               {{only({cdna3, cdna4})},
                {only({cdna3}), [](auto& v) { return is_fnuz(v.a); }},
                {only({cdna4}), [](auto& v) { return is_fp8(v.a) && !is_fnuz(v.a); }}});
  return needs;
}

// clang-format off

Family<Mfma> before_cdna3() {
  const std::vector inputs{f32, f16, bf16, s8, f64};
  return {
    .name = "mfma",
    .spelling = "v_mfma_{dtype}_{shape}{atype}_{1k}",
    .axes = {
      mnemonic_axis("atype", &Mfma::a, inputs),
      mnemonic_axis("btype", &Mfma::b, inputs),
      mnemonic_axis("dtype", &Mfma::d, {f32, s32, f64}),
      flag("1k", &Mfma::four_bf16),
      mnemonic_axis("shape", &Mfma::shape, all_shapes()),
    },
    .rules = with_type_rules({
      shapes_for<Mfma>({f32},     with_k_a_lane(1)),
      shapes_for<Mfma>({f16, s8}, with_k_a_lane(4)),
      shapes_for<Mfma>({f64},     {s(16, 4), s(4, 4, 4)}),
      {formatted("the shape for bf16 is {}, and with _1k {}", any_of(with_k_a_lane(2)), any_of(with_k_a_lane(4))),
       [](auto& v) { return v.a != bf16 || k_a_lane(v) == (v.four_bf16 ? 4 : 2); }},
      {"only bf16 takes _1k", [](auto& v) { return !v.four_bf16 || v.a == bf16; }},
    }),
    .needs = {
      {only({cdna1, cdna2})},
      {only({cdna2}), [](auto& v) { return v.four_bf16 || v.a == f64; }},
    },
    .syntaxes = dense_syntax,
    .operands = [](auto& v) { return dense_operands(v, /*since_cdna3=*/false); },
    .intrinsics = dense_intrinsic("{shape}{atype}.{1k}"),
    .behaviour = dense,
  };
}

Family<Mfma> since_cdna3() {
  const std::vector inputs{f32, tf32, f16, bf16, s8, f64, e4m3fnuz, e5m2fnuz, e4m3, e5m2};
  const auto plus = [](std::vector<Shape> shapes, std::initializer_list<Shape> more) {
    shapes.insert(shapes.end(), more);
    return shapes;
  };
  return {
    .name = "mfma",
    .spelling = [](const Mfma& v) {
      return formatted("v_mfma_{{dtype}}_{{shape}}{}_{}",
                       v.shape.blocks > 1 ? formatted("_{}b", v.shape.blocks) : "", input_types(v.a, v.b));
    },
    .axes = {
      mnemonic_axis("atype", &Mfma::a, inputs),
      mnemonic_axis("btype", &Mfma::b, inputs),
      mnemonic_axis("dtype", &Mfma::d, {f32, s32, f64}),
      mnemonic_axis("shape", &Mfma::shape, all_shapes()),
    },
    .rules = with_type_rules({
      shapes_for<Mfma>({f32},       with_k_a_lane(1)),
      shapes_for<Mfma>({tf32},      {s(32, 4), s(16, 8)}),
      shapes_for<Mfma>({f16, bf16}, plus(with_k_a_lane(4), {s(32, 16), s(16, 32)})),
      shapes_for<Mfma>({s8},        {s(32, 4, 2), s(16, 4, 4), s(4, 4, 16), s(32, 16), s(16, 32), s(32, 32), s(16, 64)}),
      shapes_for<Mfma>({f64},       {s(16, 4), s(4, 4, 4)}),
      shapes_for<Mfma>({e4m3fnuz, e5m2fnuz, e4m3, e5m2}, {s(32, 16), s(16, 32)}),
    }),
    .needs = with_fp8_needs({
      {only({cdna3}), [](auto& v) { return v.a == tf32; }},
      {only({cdna4}), [](auto& v) { return k_a_lane(v) * bits(v.a) == 128; }},
    }),
    .syntaxes = dense_syntax,
    .operands = [](auto& v) { return dense_operands(v, /*since_cdna3=*/true); },
    .intrinsics = [](const Mfma& v) {
      // What gfx90a had keeps the name that it had there.
      if (k_a_lane(v) <= 4 && v.a != tf32) return dense_intrinsic(v.a == bf16 ? "{shape}bf16.1k" : "{shape}{atype}");
      return dense_intrinsic(is_fp8(v.a) ? "{shape}.{atype}.{btype}" : "{shape}.{atype}");
    },
    .behaviour = dense,
  };
}

Family<Mfma> mixed_formats() {
  const auto operands = [](const Mfma& v) {
    std::vector<Operand> all = matrices(v);
    append(all, {format_code("cbsz", v.a), format_code("blgp", v.b)});
    if (!v.scaled) return all;
    const Layout factors{.lane = {digit(row, v.shape.m, 1), digit(col, 64 / v.shape.m, 1)},
                         .slot = {{selector, 4}}};
    const std::string_view byte = "which byte is read; its two bits are written in op_sel and op_sel_hi";
    append(all, {packed("scale_a", ue8m0, factors, b32),             immediate("byte_a", b32, byte, below(4)),
                 packed("scale_b", ue8m0, transposed(factors), b32), immediate("byte_b", b32, byte, below(4))});
    return all;
  };
  return {
    .name = "mfma",
    .spelling = "v_mfma_{scale}_f32_{shape}_f8f6f4",
    .axes = {
      flag("scale", &Mfma::scaled),
      mnemonic_axis("shape", &Mfma::shape, {s(16, 128), s(32, 64)}),
      axis("dtype", &Mfma::d, {f32}),
      axis("atype", &Mfma::a, f8f6f4()),
      axis("btype", &Mfma::b, f8f6f4()),
    },
    .needs = {{only({cdna4})}},
    .syntaxes = [](const Mfma& v) -> std::vector<std::string> {
      return {formatted("d, a, b, c{} cbsz:cbsz blgp:blgp", v.scaled ? ", scale_a, scale_b" : "")};
    },
    .operands = operands,
    .intrinsics = [](const Mfma& v) -> std::vector<IntrinsicSpec> {
      const std::string name = "llvm.amdgcn.mfma.scale.f32.{shape}.f8f6f4";
      if (!v.scaled) return {{name, 0, {"a", "b", "c", "cbsz", "blgp", "i32 0", "i32 0", "i32 0", "i32 0"}}};
      return {{name, 0, {"a", "b", "c", "cbsz", "blgp", "byte_a", "scale_a", "byte_b", "scale_b"}}};
    },
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = v.shape, .lanes = 64, .arithmetic = {.scale_block = v.scaled ? 32 : 0}};
    },
  };
}

Family<Mfma> sparse() {
  const std::vector inputs{f16, bf16, s8, e4m3fnuz, e5m2fnuz, e4m3, e5m2};
  const auto is_double_k = [](const Mfma& v) { return k_a_lane(v) * bits(v.a) == 256; };
  const auto spelling = [](const Mfma& v) { return "v_smfmac_{dtype}_{shape}_" + input_types(v.a, v.b); };
  return {
    .name = "smfmac",
    .spelling = spelling,
    .axes = {
      mnemonic_axis("atype", &Mfma::a, inputs),
      mnemonic_axis("btype", &Mfma::b, inputs),
      mnemonic_axis("dtype", &Mfma::d, {f32, s32}),
      mnemonic_axis("shape", &Mfma::shape, {s(16, 32), s(32, 16), s(16, 64), s(32, 32), s(16, 128), s(32, 64)}),
    },
    .rules = with_type_rules({
      shapes_for<Mfma>({f16, bf16},                          {s(16, 32), s(32, 16), s(16, 64), s(32, 32)}),
      shapes_for<Mfma>({s8, e4m3fnuz, e5m2fnuz, e4m3, e5m2}, {s(16, 64), s(32, 32), s(16, 128), s(32, 64)}),
      {"gfx942 has no 8-bit floats in the longer shapes", [=](auto& v) { return !is_fnuz(v.a) || !is_double_k(v); }},
    }),
    .needs = with_fp8_needs({{only({cdna4}), is_double_k}}),
    .syntaxes = {"d, a, b, meta cbsz:cbsz abid:abid"},
    .operands = [=](auto& v) -> std::vector<Operand> {
      const auto [m, n, k, blocks] = v.shape;
      const Elem element = ir_element(v.a, is_double_k(v));
      const Layout groups = a_layout(64, m, k / 4, 1, k);
      const Operand meta = metadata(groups);
      return {written(accumulator("d", v), Access::in_out),
              sparse_a(v.a, groups, element),
              packed("b", v.b, transposed(a_layout(64, n, k, 1, longest_run(v.b))), element),
              meta,
              immediate("cbsz", b32, "anything but 0 makes abid count as 0", below(4)),
              immediate("abid", b32, "which set of metadata in the register is read", metadata_sets(meta))};
    },
    .intrinsics = [=](const Mfma& v) -> std::vector<IntrinsicSpec> {
      return {{llvm_name(spelling(v)), 0, {"a", "b", "d", "meta", "cbsz", "abid"}}};
    },
    .behaviour = [](auto& v) -> Behaviour { return {.shape = v.shape, .lanes = 64, .arithmetic = {.sparse = true}}; },
  };
}

// clang-format on

}  // namespace

void declare_amd_mfma(Families& families) {
  families.add(before_cdna3());
  families.add(since_cdna3());
  families.add(mixed_formats());
  families.add(sparse());
}

}  // namespace warpmat::catalog
