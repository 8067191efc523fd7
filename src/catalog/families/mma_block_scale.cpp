// mma.sync and mma.sp with .block_scale: each run of k in a row of A or a column of B has a factor.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

struct ScaledMma {
  bool sparse;
  Shape shape;
  Kind kind;
  int written_factors;  ///< 0 if .scale_vec is left out
  Elem a, b, scale;
};

/// How many factors a row has.
int factors(const ScaledMma& v) {
  return v.written_factors > 0 ? v.written_factors : v.kind == Kind::mxf8f6f4 ? 1 : 2;
}

/// The selector of these layouts is 4 * thread + byte.
std::vector<Operand> scale_operands(const ScaledMma& v) {
  const int count = factors(v);
  const Digit byte = digit(selector, 4 / count, count);
  const Layout a{.lane = {{row, 2, 8}, {selector, 2, 4}, {row, 8, 1}},
                 .slot = {digit(col, count, 1), byte}};
  const Layout b{.lane = {{selector, 4, 4}, {col, 8, 1}}, .slot = {digit(row, count, 1), byte}};
  std::vector<int> bytes;
  for (int first = 0; first < 4; first += count) bytes.push_back(first);
  return {described(bare(fragment("scale_a", v.scale, a)), "the factors of each row of A"),
          value("byte_a", u16, "the first byte of scale_a that is read", bytes),
          value("thread_a", u16, "which pair of each four lanes holds scale_a", below(2)),
          described(bare(fragment("scale_b", v.scale, b)), "the factors of each column of B"),
          value("byte_b", u16, "the first byte of scale_b that is read", bytes),
          value("thread_b", u16, "which of each four lanes holds scale_b", below(4))};
}

std::vector<Operand> operands(const ScaledMma& v) {
  const int k = v.shape.k;
  const int element_bits = v.kind == Kind::mxf8f6f4 ? 8 : 4;
  const auto input = [&](std::string_view name, Elem type, const Layout& layout) {
    return fragment(name, type, element_bits == 8 ? in_bytes(layout, type) : layout);
  };
  std::vector<Operand> all{
      written(fragment("d", f32, accumulator_layout(16, 8))),
      input("a", v.a, v.sparse ? sparse_a_layout(k, element_bits) : a_layout(16, k, element_bits)),
      input("b", v.b, b_layout(k, 8, element_bits)), fragment("c", f32, accumulator_layout(16, 8))};
  if (v.sparse) append(all, sparsity_operands(metadata_layout(k, element_bits)));
  append(all, scale_operands(v));
  return all;
}

bool is_4x_ue8m0(const ScaledMma& v) { return v.written_factors == 4 && v.scale == ue8m0; }

std::vector<IntrinsicSpec> intrinsics(const ScaledMma& v) {
  if (is_4x_ue8m0(v)) return {};
  return {{formatted("llvm.nvvm.mma{}.block.scale.{{shape}}.row.col.{}{}.f32.{}.{}.f32.{}",
                     v.sparse ? ".sp.ordered.metadata" : "", name_of(v.kind).substr(6),
                     v.written_factors > 0 ? formatted(".scale.{}x", v.written_factors) : "", v.a,
                     v.b, v.scale)}};
}

Family<ScaledMma> scaled(bool sparse) {
  using V = ScaledMma;
  const std::vector inputs{e4m3, e5m2, e3m2, e2m3, e2m1};
  const Shape of_bytes = sparse ? m16n8k64 : m16n8k32;
  const Shape of_nibbles = sparse ? m16n8k128 : m16n8k64;

  // clang-format off
  return {
    .name = sparse ? "mma.sp" : "mma",
    .spelling = "mma.{sp}.sync.aligned.{shape}.row.col.{kind}.block_scale.{scale_vec}"
                ".f32.{atype}.{btype}.f32.{stype}",
    .axes = {
      spelled_axis("sp", &V::sparse, {{sparse, sparse ? "sp::ordered_metadata" : ""}}),
      axis("kind", &V::kind, {Kind::mxf8f6f4, Kind::mxf4, Kind::mxf4nvf4}),
      axis("atype", &V::a, inputs),
      axis("btype", &V::b, inputs),
      axis("shape", &V::shape, {of_bytes, of_nibbles}),
      spelled_axis("scale_vec", &V::written_factors,
                   {{0, ""}, {1, "scale_vec::1X"}, {2, "scale_vec::2X"}, {4, "scale_vec::4X"}}),
      axis("stype", &V::scale, {ue8m0, ue4m3}),
    },
    .rules = {
      {formatted(".kind::mxf8f6f4 has the shape .{}, and the other kinds .{}", of_bytes, of_nibbles),
       [=](auto& v) { return v.shape == (v.kind == Kind::mxf8f6f4 ? of_bytes : of_nibbles); }},
      {".kind::mxf4 and .kind::mxf4nvf4 multiply .e2m1",
       [](auto& v) { return v.kind == Kind::mxf8f6f4 || (v.a == e2m1 && v.b == e2m1); }},
      {".kind::mxf8f6f4 is .scale_vec::1X", [](auto& v) { return v.kind != Kind::mxf8f6f4 || factors(v) == 1; }},
      {".kind::mxf4 is .scale_vec::2X",     [](auto& v) { return v.kind != Kind::mxf4 || factors(v) == 2; }},
      {".kind::mxf4nvf4 needs .scale_vec::2X or .scale_vec::4X",
       [](auto& v) { return v.kind != Kind::mxf4nvf4 || v.written_factors >= 2; }},
      {"only .scale_vec::4X has factors of .ue4m3", [](auto& v) { return v.scale == ue8m0 || factors(v) == 4; }},
    },
    .needs = {
      {rtx_blackwell},
      {only({sm_120a, sm_121a}),     [](auto& v) { return v.sparse && v.kind != Kind::mxf8f6f4; }},
      {since(sm_120, ptx_isa(9, 1)), is_4x_ue8m0},
    },
    .syntaxes = {formatted("d, a, b, c, {}{}", sparse ? "meta, selector, " : "",
                           "scale_a, {byte_a, thread_a}, scale_b, {byte_b, thread_b}")},
    .operands = operands,
    .intrinsics = intrinsics,
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = v.shape,
              .arithmetic = {.sparse = v.sparse, .scale_block = v.shape.k / factors(v)}};
    },
  };
  // clang-format on
}

}  // namespace

void declare_mma_block_scale(Families& families) {
  families.add(scaled(/*sparse=*/false));
  families.add(scaled(/*sparse=*/true));
}

}  // namespace warpmat::catalog
