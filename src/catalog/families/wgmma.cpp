// wgmma.mma_async: four warps multiply from shared memory into their registers, without waiting.
#include "catalog/descriptors.h"
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

struct Wgmma {
  bool sparse;
  int n, k;
  bool satfinite;
  Elem d, a, b;
  Product product;
};

bool can_negate(const Wgmma& v) { return is_float(v.a); }
bool can_transpose(const Wgmma& v) { return bits(v.a) == 16; }

/// Each warp has 16 rows, laid out as for mma.sync.
Layout over_four_warps(Layout layout) {
  layout.lane.push_back({row, 4, 16});
  return layout;
}

std::vector<Operand> operands(const Wgmma& v) {
  const Layout a = v.sparse ? sparse_a_layout(v.k, bits(v.a)) : a_layout(16, v.k, bits(v.a));
  std::vector<Operand> all{
      written(fragment("d", v.d, over_four_warps(accumulator_layout(16, v.n))), Access::in_out),
      fragment("a", v.a, over_four_warps(a)),
      descriptor("a_desc", v.a, 64, v.sparse ? v.k / 2 : v.k, wgmma_descriptor.name),
      descriptor("b_desc", v.b, v.k, v.n, wgmma_descriptor.name)};
  if (v.sparse) append(all, sparsity_operands(over_four_warps(metadata_layout(v.k, bits(v.a)))));
  all.push_back(value("use_d", pred, "whether D is added to the product, or just overwritten"));
  if (can_negate(v)) {
    append(all, {immediate("sign_a", s32, "-1 negates A", {1, -1}),
                 immediate("sign_b", s32, "-1 negates B", {1, -1})});
  }
  if (can_transpose(v)) {
    append(all,
           {immediate("trans_a", s32, "1 if A is M-major in shared memory, not K-major", {0, 1}),
            immediate("trans_b", s32, "1 if B is N-major in shared memory, not K-major", {0, 1})});
  }
  return all;
}

std::vector<std::string> syntaxes(const Wgmma& v) {
  const std::string middle = formatted("b_desc{}, use_d{}", v.sparse ? ", meta, selector" : "",
                                       can_negate(v) ? ", sign_a, sign_b" : "");
  return {"d, a_desc, " + middle + (can_transpose(v) ? ", trans_a, trans_b" : ""),
          "d, a, " + middle + (can_transpose(v) ? ", trans_b" : "")};
}

}  // namespace

void declare_wgmma(Families& families) {
  using V = Wgmma;
  const std::vector inputs{f16, bf16, tf32, e4m3, e5m2, s8, u8, b1};
  std::vector<int> widths;
  for (int n = 8; n <= 256; n += 8) widths.push_back(n);

  // clang-format off
  families.add<V>({
    .name = "wgmma",
    .spelling = "wgmma.mma_async.{sp}.sync.aligned.m64n{n}k{k}.{satfinite}"
                ".{dtype}.{atype}.{btype}.{bitop}",
    .axes = {
      flag("sp", &V::sparse),
      axis("atype", &V::a, inputs),
      axis("btype", &V::b, inputs),
      axis("dtype", &V::d, {f16, f32, s32}),
      flag("satfinite", &V::satfinite),
      axis("n", &V::n, widths),
      axis("k", &V::k, {8, 16, 32, 64, 256}),
      bit_op_axis<V>(),
    },
    .rules = {
      {"A and B differ at most in sign, or among the 8-bit floats",
       [](auto& v) { return go_together(v.a, v.b); }},
      {"K is 256 bits of elements, or 512 with .sp",
       [](auto& v) { return v.k * bits(v.a) == (v.sparse ? 512 : 256); }},
      {"for integers and .b1, an N above 32 is a multiple of 16",
       [](auto& v) { return is_float(v.a) || v.n <= 32 || v.n % 16 == 0; }},

      sums_for<V>({f16, e4m3, e5m2}, {f16, f32}),
      sums_for<V>({bf16, tf32},      {f32}),
      sums_for<V>({s8, u8, b1},      {s32}),

      {"only integers take .satfinite", [](auto& v) { return !v.satfinite || is_int(v.a); }},
      {".b1, and no other type, takes .and.popc",
       [](auto& v) { return v.product == (v.a == b1 ? Product::and_popc : Product::multiply); }},
    },
    .needs = {
      {only({sm_90a}, ptx_isa(8, 0))},
      {only({sm_90a}, ptx_isa(8, 2)), [](auto& v) { return v.sparse; }},
      {only({sm_90a}, ptx_isa(8, 4)), [](auto& v) { return is_int(v.a) && v.a != v.b; }},
    },
    .syntaxes = syntaxes,
    .operands = operands,
    .behaviour = [](auto& v) -> Behaviour {
      return {.meaning = Meaning::async_matmul,
              .shape = {64, v.n, v.k},
              .lanes = 128,
              .arithmetic = {.product = v.product, .satfinite = v.satfinite, .sparse = v.sparse},
              .memory = {.reads = true, .asynchronous = true, .spaces = {Space::shared}, .alignment = 16}};
    },
  });
  // clang-format on
}

}  // namespace warpmat::catalog
