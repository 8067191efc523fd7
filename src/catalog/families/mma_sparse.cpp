// mma.sp: mma.sync for an A of which half is zeros, and not stored.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

struct SparseMma {
  bool ordered;
  Shape shape;
  bool f8f6f4, satfinite;
  Elem d, a, b, c;
};

std::vector<Operand> operands(const SparseMma& v) {
  const int k = v.shape.k;
  const int element_bits = v.f8f6f4 ? 8 : bits(v.a);
  const auto input = [&](std::string_view name, Elem type, const Layout& layout) {
    return fragment(name, type, v.f8f6f4 ? in_bytes(layout, type) : layout);
  };
  std::vector<Operand> all{written(fragment("d", v.d, accumulator_layout(16, 8))),
                           input("a", v.a, sparse_a_layout(k, element_bits)),
                           input("b", v.b, b_layout(k, 8, element_bits)),
                           fragment("c", v.c, accumulator_layout(16, 8))};
  append(all, sparsity_operands(metadata_layout(k, element_bits)));
  return all;
}

std::vector<IntrinsicSpec> intrinsics(const SparseMma& v) {
  if (is_fp8(v.a) && v.d == f16 && !v.f8f6f4) return {};
  return {{formatted("llvm.nvvm.mma.{}.{}.{}", v.ordered ? "sp.ordered.metadata" : "sp",
                     "{shape}.row.col.{kind}.{satfinite}", llvm_types(v.a, v.b))}};
}

}  // namespace

void declare_mma_sparse(Families& families) {
  using V = SparseMma;
  const std::vector inputs{f16, bf16, tf32, s8, u8, s4, u4, e4m3, e5m2, e3m2, e2m3, e2m1};
  const std::vector sums{f16, f32, s32};

  // clang-format off
  families.add<V>({
    .name = "mma.sp",
    .spelling = "mma.{sp}.sync.aligned.{shape}.row.col.{kind}.{satfinite}"
                ".{dtype}.{atype}.{btype}.{ctype}",
    .axes = {
      axis("atype", &V::a, inputs),
      axis("btype", &V::b, inputs),
      axis("shape", &V::shape, {m16n8k8, m16n8k16, m16n8k32, m16n8k64, m16n8k128}),
      axis("dtype", &V::d, sums),
      axis("ctype", &V::c, sums),
      spelled_axis("sp", &V::ordered, {{false, "sp"}, {true, "sp::ordered_metadata"}}),
      spelled_axis("kind", &V::f8f6f4, {{false, ""}, {true, "kind::f8f6f4"}}),
      flag("satfinite", &V::satfinite),
    },
    .rules = {
      {"A and B differ at most in sign, or among the 8-, 6- and 4-bit floats",
       [](auto& v) { return go_together(v.a, v.b); }},

      shapes_for<V>({f16, bf16},                    {m16n8k16, m16n8k32}),
      shapes_for<V>({tf32},                         {m16n8k8, m16n8k16}),
      shapes_for<V>({s8, u8},                       {m16n8k32, m16n8k64}),
      shapes_for<V>({s4, u4},                       {m16n8k64, m16n8k128}),
      shapes_for<V>({e4m3, e5m2, e3m2, e2m3, e2m1}, {m16n8k64}),

      sums_for<V>({f16, e4m3, e5m2, e3m2, e2m3, e2m1}, {f16, f32}),
      sums_for<V>({bf16, tf32},                        {f32}),
      sums_for<V>({s8, u8, s4, u4},                    {s32}),

      {"C has the type of D", [](auto& v) { return v.c == v.d; }},
      {"the 6- and 4-bit floats need .kind::f8f6f4",
       [](auto& v) { return v.f8f6f4 || !is_f8f6f4(v.a) || (is_fp8(v.a) && is_fp8(v.b)); }},
      {".kind::f8f6f4 is for the 8-, 6- and 4-bit floats, with .sp::ordered_metadata",
       [](auto& v) { return !v.f8f6f4 || (is_f8f6f4(v.a) && v.ordered); }},
      {"8-bit floats are summed in .f16 only with .sp::ordered_metadata",
       [](auto& v) { return !is_fp8(v.a) || v.d != f16 || v.ordered; }},
      {"only integers take .satfinite", [](auto& v) { return !v.satfinite || is_int(v.a); }},
    },
    .needs = {
      {since(sm_80, ptx_isa(7, 1))},
      {since(sm_80, ptx_isa(8, 5)), [](auto& v) { return v.ordered; }},
      {since(sm_89, ptx_isa(8, 4)), [](auto& v) { return is_fp8(v.a); }},
      {rtx_blackwell,               [](auto& v) { return is_f8f6f4(v.a) && v.d == f16; }},
      {rtx_blackwell,               [](auto& v) { return v.f8f6f4 && !(is_fp8(v.a) && is_fp8(v.b)); }},
      {rtx_blackwell | datacenter_blackwell, [](auto& v) { return v.f8f6f4; }},
    },
    .syntaxes = {"d, a, b, c, meta, selector"},
    .operands = operands,
    .intrinsics = intrinsics,
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = v.shape, .arithmetic = {.satfinite = v.satfinite, .sparse = true}};
    },
  });
  // clang-format on
}

}  // namespace warpmat::catalog
