// WMMA and SWMMAC on gfx1250 and gfx1251: longer in K than RDNA's, scaled too, and in waves of 32.
#include "catalog/families/amd.h"

namespace warpmat::catalog {
namespace {

using namespace amd;

struct Wmma {
  bool sparse, mixed;  ///< mixed: the formats of A and B are operands, or the mnemonic says "f4"
  int scale_block;
  Elem d, a, b;
  bool f32_c;  ///< "bf16f32": C is f32 although D is bf16
  Shape shape;
};

constexpr Shape k4{16, 16, 4}, k32{16, 16, 32}, k64{16, 16, 64}, k128{16, 16, 128},
    tall{32, 16, 128};

bool can_negate_inputs(const Wmma& v) { return bits(v.a) >= 16; }
bool can_negate_c(const Wmma& v) { return !v.sparse && is_float(v.a); }
bool can_reuse(const Wmma& v) { return !v.mixed || v.scale_block > 0; }
bool has_formats(const Wmma& v) { return v.mixed && v.shape != tall; }

/// The rows past 16 repeat the layout in further registers.
Layout with_rows(Layout layout, int m) {
  layout.slot.push_back(digit(row, m / 16, 16));
  return layout;
}

Operand accumulator(std::string_view name, Elem type, const Wmma& v) {
  return packed(name, type,
                with_rows({.lane = {{col, 16}, {row, 2, 8}}, .slot = {{row, 8}}}, v.shape.m),
                ir_element(type, true));
}

std::vector<Operand> dense_matrices(const Wmma& v) {
  const auto layout = [&](Elem type) { return a_layout(32, 16, v.shape.k, 1, longest_run(type)); };
  return {written(accumulator("d", v.d, v)),
          packed("a", v.a, with_rows(layout(v.a), v.shape.m), ir_element(v.a, true)),
          packed("b", v.b, transposed(layout(v.b)), ir_element(v.b, true)),
          accumulator("c", v.f32_c ? f32 : v.d, v)};
}

std::vector<Operand> sparse_matrices(const Wmma& v) {
  const int k = v.shape.k;
  const Elem element = ir_element(v.a, true);
  Operand d = written(accumulator("d", v.f32_c ? f32 : v.d, v), Access::in_out);
  if (v.f32_c) {
    d = described(d, "read as f32 in this layout; where the bf16 result goes is not known");
    d.layout.specified = false;
  }
  return {d, sparse_a(v.a, a_layout(32, 16, k / 4, 1, k / 16), element),
          packed("b", v.b, transposed(a_layout(32, 16, k, 1, k / 4)), element),
          metadata(a_layout(32, 16, k / 4, 1, k))};
}

std::vector<Operand> scale_operands(const Wmma& v) {
  const int count = v.shape.k / v.scale_block;
  const auto factors = [&](std::string_view name, int rows, bool of_b) {
    const Layout layout{.lane = {digit(row, rows, 1), digit(selector, 32 / rows, 1)},
                        .slot = {digit(col, count, 1)}};
    return holding(packed(name, ue8m0, of_b ? transposed(layout) : layout, count == 8 ? b64 : b32),
                   {ue8m0, ue4m3});
  };
  const std::string_view half = "which half of the wave holds the factors";
  const std::string_view format = "the factors' format: 0 e8m0, 1 e5m3, 2 e4m3";
  return {factors("scale_a", v.shape.m, false),
          immediate("thread_a", b32, half, below(32 / v.shape.m)),
          immediate("scale_format_a", b32, format, below(3)),
          factors("scale_b", 16, true),
          immediate("thread_b", b32, half, below(2)),
          immediate("scale_format_b", b32, format, below(3))};
}

std::vector<Operand> operands(const Wmma& v) {
  std::vector<Operand> all = v.sparse ? sparse_matrices(v) : dense_matrices(v);
  if (has_formats(v)) append(all, {format_code("format_a", v.a), format_code("format_b", v.b)});
  if (v.scale_block > 0) append(all, scale_operands(v));
  if (is_int(v.a)) {
    append(all, {bit("signed_a", "whether A is signed"), bit("signed_b", "whether B is signed"),
                 bit("clamp", "saturates the sums; written as the word clamp")});
  }
  if (can_negate_inputs(v))
    append(all, {bit("negate_a", "negates A"), bit("negate_b", "negates B")});
  if (can_negate_c(v)) {
    all.push_back(immediate("c_mod", b16,
                            "bit 1 (neg_hi) drops the signs of C, then bit 0 (neg_lo) negates it",
                            below(4)));
  }
  if (can_reuse(v)) {
    append(all, {bit("reuse_a", "a hint that A is used again; written as the word matrix_a_reuse"),
                 bit("reuse_b", "likewise matrix_b_reuse")});
  }
  return all;
}

std::vector<std::string> syntax(const Wmma& v) {
  std::string text = v.sparse ? "d, a, b, meta" : "d, a, b, c";
  if (v.scale_block > 0) text += ", scale_a, scale_b";
  if (has_formats(v)) text += " matrix_a_fmt:format_a matrix_b_fmt:format_b";
  if (v.scale_block > 0) {
    text +=
        " matrix_a_scale:thread_a matrix_b_scale:thread_b"
        " matrix_a_scale_fmt:scale_format_a matrix_b_scale_fmt:scale_format_b";
  }
  if (is_int(v.a)) text += " neg_lo:[signed_a,signed_b,0]";
  if (can_negate_inputs(v)) text += " neg_lo:[negate_a,negate_b,0] neg_hi:[negate_a,negate_b,0]";
  return {text};
}

std::string spelling(const Wmma& v) {
  if (v.mixed)
    return formatted("v_wmma_{{scale}}_f32_{{shape}}_{}", v.shape == tall ? "f4" : "f8f6f4");
  return formatted("v_{}_{{dtype}}{{f32}}_{{shape}}_{}", v.sparse ? "swmmac" : "wmma",
                   input_types(v.a, v.b));
}

std::vector<IntrinsicSpec> intrinsics(const Wmma& v) {
  std::vector<std::string> arguments;
  const auto add = [&](bool condition, std::initializer_list<std::string> names) {
    if (condition) arguments.insert(arguments.end(), names);
  };
  for (const std::string input : {"a", "b"}) {
    add(is_int(v.a), {"signed_" + input});
    add(can_negate_inputs(v), {"negate_" + input});
    add(has_formats(v), {"format_" + input});
    add(true, {input});
  }
  add(can_negate_c(v), {"c_mod"});
  add(!v.sparse, {"c"});
  add(v.sparse, {"d", "meta"});
  add(v.scale_block > 0,
      {"thread_a", "scale_format_a", "scale_a", "thread_b", "scale_format_b", "scale_b"});
  add(can_reuse(v), {"reuse_a", "reuse_b"});
  add(is_int(v.a), {"clamp"});
  return {{llvm_name(spelling(v)), 0, arguments}};
}

Family<Wmma> family(bool sparse, std::vector<Axis<Wmma>> axes, std::vector<Rule<Wmma>> rules) {
  axes.push_back(axis("sparse", &Wmma::sparse, {sparse}));
  return {.name = sparse ? "swmmac" : "wmma",
          .spelling = spelling,
          .axes = std::move(axes),
          .rules = std::move(rules),
          .needs = {{only({gfx125x})}},
          .syntaxes = syntax,
          .operands = operands,
          .intrinsics = intrinsics,
          .behaviour = [](auto& v) -> Behaviour {
            return {.shape = v.shape,
                    .arithmetic = {.sparse = v.sparse, .scale_block = v.scale_block}};
          }};
}

}  // namespace

void declare_amd_wmma_gfx125x(Families& families) {
  // clang-format off
  for (const bool sparse : {false, true}) {
    const std::vector inputs{f32, f16, bf16, iu8, e4m3, e5m2};
    families.add(family(sparse, {
      mnemonic_axis("atype", &Wmma::a, inputs),
      mnemonic_axis("btype", &Wmma::b, inputs),
      mnemonic_axis("dtype", &Wmma::d, {f32, f16, bf16, s32}),
      flag("f32", &Wmma::f32_c),
      mnemonic_axis("shape", &Wmma::shape, {k4, k32, k64, k128}),
    }, {
      inputs_go_together<Wmma>(),

      shapes_for<Wmma>({f32},        {k4}),
      shapes_for<Wmma>({f16, bf16},  {sparse ? k64 : k32}),
      shapes_for<Wmma>({iu8},        {sparse ? k128 : k64}),
      shapes_for<Wmma>({e4m3, e5m2}, {sparse ? k128 : k64, k128}),

      sums_for<Wmma>({f32},             {f32}),
      sums_for<Wmma>({f16, e4m3, e5m2}, {f32, f16}),
      sums_for<Wmma>({bf16},            {f32, bf16}),
      sums_for<Wmma>({iu8},             {s32}),

      {"only a bf16 D can have an f32 C", [](auto& v) { return !v.f32_c || v.d == bf16; }},
      {"f32 inputs are dense",            [](auto& v) { return !v.sparse || v.a != f32; }},
    }));
  }

  families.add(family(/*sparse=*/false, {
    axis("mixed", &Wmma::mixed, {true}),
    spelled_axis("scale", &Wmma::scale_block, {{0, ""}, {32, "scale"}, {16, "scale16"}}),
    mnemonic_axis("shape", &Wmma::shape, {k128, tall}),
    axis("dtype", &Wmma::d, {f32}),
    axis("atype", &Wmma::a, f8f6f4()),
    axis("btype", &Wmma::b, f8f6f4()),
  }, {
    {"32x16x128 is for f4 alone", [](auto& v) { return v.shape != tall || (v.a == e2m1 && v.b == e2m1); }},
  }));
  // clang-format on
}

}  // namespace warpmat::catalog
