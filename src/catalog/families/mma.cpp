// mma.sync: a warp multiplies dense matrices that it holds in registers.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

struct Mma {
  Shape shape;
  Major a_major, b_major;
  bool f8f6f4, satfinite;
  Elem d, a, b, c;
  Product product;
  std::optional<Rounding> rounding;
};

/// Volta's shape, in which each pair of quads computes a product of its own.
bool by_quad_pairs(const Mma& v) { return v.shape == m8n8k4 && v.a == f16; }

std::vector<Operand> quad_pair_operands(const Mma& v) {
  // Lanes 4q to 4q+3 and the four that are 16 higher make up product q.
  const auto quads = [](Dim in_quad, Dim between_halves, const Digits& slot) {
    return Layout{.lane = {{in_quad, 4, 1}, {block, 4, 1}, {between_halves, 2, 4}}, .slot = slot};
  };
  const auto accumulator = [&](Elem type) {
    if (type == f16) return quads(row, row, {{col, 8, 1}});
    return Layout{.lane = {{row, 2, 1}, {col, 2, 2}, {block, 4, 1}, {row, 2, 4}},
                  .slot = {{col, 2, 1}, {row, 2, 2}, {col, 2, 4}}};
  };
  const Layout a =
      v.a_major == Major::row ? quads(row, row, {{col, 4, 1}}) : quads(col, row, {{row, 4, 1}});
  const Layout b =
      v.b_major == Major::row ? quads(row, col, {{col, 4, 1}}) : quads(col, col, {{row, 4, 1}});
  return {written(fragment("d", v.d, accumulator(v.d))), fragment("a", v.a, a),
          fragment("b", v.b, b), fragment("c", v.c, accumulator(v.c))};
}

std::vector<Operand> operands(const Mma& v) {
  if (by_quad_pairs(v)) return quad_pair_operands(v);
  const auto [m, n, k, blocks] = v.shape;
  const int slot_bits = v.f8f6f4 ? 8 : bits(v.a);
  const auto input = [&](std::string_view name, Elem type, const Layout& layout) {
    return fragment(name, type, v.f8f6f4 ? in_bytes(layout, type) : layout);
  };
  return {written(fragment("d", v.d, accumulator_layout(m, n))),
          input("a", v.a, a_layout(m, k, slot_bits)), input("b", v.b, b_layout(k, n, slot_bits)),
          fragment("c", v.c, accumulator_layout(m, n))};
}

std::vector<IntrinsicSpec> intrinsics(const Mma& v) {
  if (v.rounding) return {};
  return {{"llvm.nvvm.mma.{bitop}.{shape}.{alayout}.{blayout}.{kind}.{satfinite}." +
           llvm_types(v.a, v.b)}};
}

}  // namespace

void declare_mma(Families& families) {
  const std::vector inputs{f16, bf16, tf32, f64, s8, u8, s4, u4, b1, e4m3, e5m2, e3m2, e2m3, e2m1};
  const std::vector sums{f16, f32, f64, s32};

  // clang-format off
  families.add<Mma>({
    .name = "mma",
    .spelling = "mma.sync.aligned.{shape}.{alayout}.{blayout}.{kind}.{satfinite}"
                ".{dtype}.{atype}.{btype}.{ctype}.{bitop}.{rnd}",
    .axes = {
      axis("atype", &Mma::a, inputs),
      axis("btype", &Mma::b, inputs),
      axis("shape", &Mma::shape, {m8n8k4, m8n8k16, m8n8k32, m8n8k128, m16n8k4, m16n8k8, m16n8k16,
                                  m16n8k32, m16n8k64, m16n8k128, m16n8k256}),
      axis("dtype", &Mma::d, sums),
      axis("ctype", &Mma::c, sums),
      axis("alayout", &Mma::a_major, {Major::row, Major::col}),
      axis("blayout", &Mma::b_major, {Major::row, Major::col}),
      spelled_axis("kind", &Mma::f8f6f4, {{false, ""}, {true, "kind::f8f6f4"}}),
      flag("satfinite", &Mma::satfinite),
      bit_op_axis<Mma>(),
      rounding_axis<Mma>(),
    },
    .rules = {
      {"A and B differ at most in sign, or among the 8-, 6- and 4-bit floats",
       [](auto& v) { return go_together(v.a, v.b); }},

      shapes_for<Mma>({f16},              {m8n8k4, m16n8k8, m16n8k16}),
      shapes_for<Mma>({bf16},             {m16n8k8, m16n8k16}),
      shapes_for<Mma>({tf32},             {m16n8k4, m16n8k8}),
      shapes_for<Mma>({f64},              {m8n8k4, m16n8k4, m16n8k8, m16n8k16}),
      shapes_for<Mma>({s8, u8},           {m8n8k16, m16n8k16, m16n8k32}),
      shapes_for<Mma>({s4, u4},           {m8n8k32, m16n8k32, m16n8k64}),
      shapes_for<Mma>({b1},               {m8n8k128, m16n8k128, m16n8k256}),
      shapes_for<Mma>({e4m3, e5m2},       {m16n8k16, m16n8k32}),
      shapes_for<Mma>({e3m2, e2m3, e2m1}, {m16n8k32}),

      sums_for<Mma>({f16, e4m3, e5m2, e3m2, e2m3, e2m1}, {f16, f32}),
      sums_for<Mma>({bf16, tf32},                        {f32}),
      sums_for<Mma>({f64},                               {f64}),
      sums_for<Mma>({s8, u8, s4, u4, b1},                {s32}),

      {"C has the type of D, except that .m8n8k4 can add an .f16 C into an .f32 D",
       [](auto& v) { return v.c == v.d || (by_quad_pairs(v) && v.c == f16 && v.d == f32); }},
      {"only .m8n8k4 with .f16 takes layouts other than .row.col",
       [](auto& v) { return by_quad_pairs(v) || (v.a_major == Major::row && v.b_major == Major::col); }},
      {"the 6- and 4-bit floats need .kind::f8f6f4",
       [](auto& v) { return v.f8f6f4 || !is_f8f6f4(v.a) || (is_fp8(v.a) && is_fp8(v.b)); }},
      {".kind::f8f6f4 is for the 8-, 6- and 4-bit floats in .m16n8k32",
       [](auto& v) { return !v.f8f6f4 || (is_f8f6f4(v.a) && v.shape == m16n8k32); }},
      {"only 8- and 4-bit integers take .satfinite",
       [](auto& v) { return !v.satfinite || is_int(v.a); }},
      {".b1, and no other type, takes .xor.popc or .and.popc",
       [](auto& v) { return (v.a == b1) == (v.product != Product::multiply); }},
      {"only .f64 takes a rounding mode",
       [](auto& v) { return !v.rounding || v.a == f64; }},
    },
    .needs = {
      {since(sm_70, ptx_isa(6, 4))},
      {since(sm_75, ptx_isa(6, 5)), [](auto& v) { return !by_quad_pairs(v); }},
      {since(sm_80, ptx_isa(7, 0)), [](auto& v) { return v.shape.m == 16 && !(v.a == f16 && v.shape.k == 8); }},
      {since(sm_75, ptx_isa(7, 0)), [](auto& v) { return v.a == b1; }},
      {since(sm_80, ptx_isa(7, 1)), [](auto& v) { return v.product == Product::and_popc; }},
      {since(sm_80, ptx_isa(7, 0)), [](auto& v) { return v.a == f64; }},
      {since(sm_90, ptx_isa(7, 8)), [](auto& v) { return v.a == f64 && v.shape.m == 16; }},
      {since(sm_89, ptx_isa(8, 4)), [](auto& v) { return is_fp8(v.a); }},
      {since(sm_89, ptx_isa(8, 7)), [](auto& v) { return is_fp8(v.a) && (v.shape.k == 16 || v.d == f16); }},
      {rtx_blackwell,               [](auto& v) { return v.f8f6f4 && !(is_fp8(v.a) && is_fp8(v.b)); }},
      {rtx_blackwell | datacenter_blackwell, [](auto& v) { return v.f8f6f4; }},
    },
    .syntaxes = {"d, a, b, c"},
    .operands = operands,
    .intrinsics = intrinsics,
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = {v.shape.m, v.shape.n, v.shape.k, by_quad_pairs(v) ? 4 : 1},
              .arithmetic = {v.product, v.satfinite, v.rounding.value_or(Rounding::rn)}};
    },
  });
  // clang-format on
}

}  // namespace warpmat::catalog
