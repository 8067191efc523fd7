// WMMA and SWMMAC on RDNA 3 (gfx11) and RDNA 4 (gfx12): products of 16 x 16, in waves of 32 or 64.
#include "catalog/families/amd.h"

namespace warpmat::catalog {
namespace {

using namespace amd;

struct Wmma {
  Generation generation;
  int wave;
  bool sparse;
  Elem d, a, b;
  Shape shape;
};

constexpr Shape k16{16, 16, 16}, k32{16, 16, 32}, k64{16, 16, 64};

/// RDNA 3 gives a 16-bit result half of a register, and `opsel` says which.
bool has_opsel(const Wmma& v) { return v.generation == rdna3 && bits(v.d) == 16; }

Layout accumulator_layout(const Wmma& v) {
  const int groups = v.wave / 16;
  if (v.generation == rdna3) {
    return {.lane = {{col, 16}, digit(row, groups, 1)},
            .slot = {digit(row, 16 / groups, groups)},
            .slot_bits = 32};
  }
  return {.lane = {{col, 16}, {row, 2, 8}, digit(row, groups / 2, 4)},
          .slot = {digit(row, 16 / groups, 1)}};
}

/// RDNA 4's A, of `k` slots of `slot_bits`, in runs of `run`. A wave of 64 hands the upper half of
/// each lane's registers to the lane 32 above it, if there is more than one.
Layout rdna4_layout(int wave, int k, int run, int slot_bits) {
  Layout layout = a_layout(32, 16, k, 1, run);
  if (wave == 32) return layout;
  const Digit within = layout.slot[0];
  const Digit between = layout.slot[1];
  if (layout.slots() * slot_bits <= 32) {
    layout.lane.push_back({unused, 2});
  } else if (between.count > 1) {
    layout.lane.push_back(between);
    layout.slot = {within};
  } else {
    layout.lane.push_back(digit(col, 2, within.count / 2));
    layout.slot = {digit(col, within.count / 2, 1)};
  }
  return layout;
}

/// A dense input in the orientation of A. RDNA 3 wants all of it in each 16 lanes.
Layout input_layout(const Wmma& v) {
  if (v.generation == rdna3)
    return {.lane = {{row, 16}, digit(copy, v.wave / 16, 1)}, .slot = {{col, 16}}};
  return rdna4_layout(v.wave, v.shape.k, (v.sparse ? 128 : 64) / bits(v.a), bits(v.a));
}

std::vector<Operand> modifiers(const Wmma& v) {
  if (is_int(v.a)) {
    return {bit("signed_a", "whether A is signed"), bit("signed_b", "whether B is signed"),
            bit("clamp", "saturates the sums; written as the word clamp")};
  }
  if (is_fp8(v.a)) return {};
  std::vector<Operand> all{
      bit("neg_a", "negates the elements of A in the low halves of its registers"),
      bit("neg_hi_a", "negates those in the high halves"), bit("neg_b", "as neg_a, for B"),
      bit("neg_hi_b", "as neg_hi_a, for B")};
  if (!v.sparse)
    append(all, {bit("neg_c", "negates C"), bit("abs_c", "drops the signs of C first")});
  if (has_opsel(v))
    all.push_back(bit("opsel", "C and D are in the high halves of their registers"));
  return all;
}

std::vector<Operand> operands(const Wmma& v) {
  const auto accumulator = [&](std::string_view name) {
    return packed(name, v.d, accumulator_layout(v), ir_element(v.d, false));
  };
  const Elem element = ir_element(v.a, false);
  const Operand b = packed("b", v.b, transposed(input_layout(v)), element);
  std::vector<Operand> all;
  if (v.sparse) {
    const Layout groups = rdna4_layout(v.wave, v.shape.k / 4, 32 / bits(v.a), 2 * bits(v.a));
    const Operand meta = metadata(groups);
    all = {written(accumulator("d"), Access::in_out), sparse_a(v.a, groups, element), b, meta,
           immediate("index_key", b32, "which set of metadata in the register is read (OPSEL)",
                     metadata_sets(meta))};
  } else {
    all = {written(accumulator("d")), packed("a", v.a, input_layout(v), element), b,
           accumulator("c")};
  }
  append(all, modifiers(v));
  return all;
}

std::vector<std::string> syntax(const Wmma& v) {
  std::string text = v.sparse ? "d, a, b, meta" : "d, a, b, c";
  if (v.sparse && metadata_sets(operands(v)[3]).size() > 1) text += " index_key:index_key";
  if (has_opsel(v)) text += " op_sel:[0,0,opsel]";
  if (is_int(v.a)) return {text + " neg_lo:[signed_a,signed_b,0]"};
  if (is_fp8(v.a)) return {text};
  return {text + (v.sparse ? " neg_lo:[neg_a,neg_b,0] neg_hi:[neg_hi_a,neg_hi_b,0]"
                           : " neg_lo:[neg_a,neg_b,neg_c] neg_hi:[neg_hi_a,neg_hi_b,abs_c]")};
}

std::string spelling(const Wmma& v) {
  return formatted("v_{}_{{dtype}}_{{shape}}_{}", v.sparse ? "swmmac" : "wmma",
                   input_types(v.a, v.b));
}

std::vector<IntrinsicSpec> intrinsics(const Wmma& v) {
  IntrinsicSpec spec{.name = llvm_name(spelling(v)), .arguments = {"a", "b"}};
  if (is_int(v.a)) spec.arguments = {"signed_a", "a", "signed_b", "b"};
  spec.arguments.emplace_back(v.sparse ? "d" : "c");
  if (v.sparse) spec.arguments.emplace_back("meta");
  if (is_int(v.a)) spec.arguments.emplace_back("clamp");
  if (!v.sparse && bits(v.d) == 16) spec.arguments.emplace_back(has_opsel(v) ? "opsel" : "i1 0");
  if (!has_opsel(v)) return {spec};
  // The tied form keeps the other halves of C's registers in D's.
  return {spec, {spec.name + ".tied", 0, spec.arguments}};
}

Family<Wmma> products(bool sparse) {
  const std::vector inputs{f16, bf16, iu8, iu4, e4m3, e5m2};
  const Shape usual = sparse ? k32 : k16;

  // clang-format off
  return {
    .name = sparse ? "swmmac" : "wmma",
    .spelling = spelling,
    .axes = {
      axis("sparse", &Wmma::sparse, {sparse}),
      mnemonic_axis("atype", &Wmma::a, inputs),
      mnemonic_axis("btype", &Wmma::b, inputs),
      mnemonic_axis("dtype", &Wmma::d, {f32, f16, bf16, s32}),
      mnemonic_axis("shape", &Wmma::shape, {k16, k32, k64}),
      axis("generation", &Wmma::generation, {rdna3, rdna4}),
      axis("wave", &Wmma::wave, {32, 64}),
    },
    .rules = {
      inputs_go_together<Wmma>(),

      shapes_for<Wmma>({f16, bf16, iu8, e4m3, e5m2}, {usual}),
      shapes_for<Wmma>({iu4},                        {usual, sparse ? k64 : k32}),

      sums_for<Wmma>({f16},        {f32, f16}),
      sums_for<Wmma>({bf16},       {f32, bf16}),
      sums_for<Wmma>({e4m3, e5m2}, {f32}),
      sums_for<Wmma>({iu8, iu4},   {s32}),

      {"gfx11 has only dense 16x16x16, and no 8-bit floats",
       [](auto& v) { return v.generation == rdna4 || (!v.sparse && v.shape == k16 && !is_fp8(v.a)); }},
    },
    .needs = {
      {only({rdna3}), [](auto& v) { return v.generation == rdna3; }},
      {only({rdna4}), [](auto& v) { return v.generation == rdna4; }},
    },
    .syntaxes = syntax,
    .operands = operands,
    .intrinsics = intrinsics,
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = v.shape, .lanes = v.wave, .arithmetic = {.sparse = v.sparse}};
    },
  };
  // clang-format on
}

}  // namespace

void declare_amd_wmma(Families& families) {
  families.add(products(/*sparse=*/false));
  families.add(products(/*sparse=*/true));
}

}  // namespace warpmat::catalog
