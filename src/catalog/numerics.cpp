#include "catalog/numerics.h"

#include <algorithm>

namespace warpmat::catalog {
namespace {

using enum Elem;
using enum Evidence;
using enum Generation;
using enum Summation;

constexpr Numerics assuming(Numerics rule, std::string_view stand_in) {
  rule.evidence = assumed;
  rule.stand_in = stand_in;
  return rule;
}

/// Inputs of 16 bits, and tf32, which takes the room of two.
Numerics nvidia_wide(const Form& form, Generation generation, Elem a, Elem d) {
  const bool into_f16 = d == f16;
  const Numerics as_volta{fused, generation == volta ? recorded : described, 4, 23,
                          into_f16 ? -19 : Numerics::no_limit};
  const bool by_quad_pairs = form.shape.blocks > 1;
  if (generation == volta || (generation == turing && by_quad_pairs)) return as_volta;
  if (by_quad_pairs) {
    const Numerics emulated{f32_chain, described};
    return generation <= ada && !into_f16 ? emulated : assuming(emulated, "sm_80's rule for f32");
  }
  const bool is_recorded = generation != turing && generation != blackwell_rtx &&
                           form.lanes == 32 && form.meaning == Meaning::matmul_add;
  const Evidence evidence = is_recorded ? recorded : described;
  if (generation <= ada) return {fused, evidence, a == tf32 ? 4 : 8, 24, into_f16 ? -20 : -132};
  const bool is_two_k4 = form.family == "wmma" && generation != blackwell_rtx;
  return {fused, evidence, a != tf32 ? 16 : is_two_k4 ? 4 : 8, 25, into_f16 ? -21 : -133};
}

/// Inputs of 8 bits or fewer.
Numerics nvidia_narrow(const Form& form, Generation generation, Elem d) {
  const int stored_k = form.shape.k / (form.arithmetic.sparse ? 2 : 1);
  if (form.arithmetic.scale_block > 0 && stored_k > 32) return {fused_runs, described, 64, 35};
  if (generation == ada) return {fused, recorded, 16, 13};
  if (form.meaning == Meaning::async_matmul)
    return {fused, d == f32 ? recorded : described, 32, 13};
  if (generation == blackwell_rtx) return {fused, described, 32, 25};
  const int min_exponent = d == f16 ? -21 : -133;
  if (form.meaning == Meaning::tensor_matmul) return {fused, described, 32, 25, min_exponent};
  const Numerics on_f16_unit{fused_halves, recorded, 32, 25, min_exponent};
  return stored_k == 32 ? on_f16_unit : assuming(on_f16_unit, "the rule for .m16n8k32");
}

Numerics nvidia(const Form& form, Chip chip, Elem a, Elem b, Elem d) {
  const Generation generation = info(chip).generation;
  Numerics rule =
      bits(a) >= 16 ? nvidia_wide(form, generation, a, d) : nvidia_narrow(form, generation, d);
  const Operand* c = form.find("c");
  if (c != nullptr && c->type != d) rule.evidence = std::max(rule.evidence, described);
  if (form.arithmetic.sparse) {
    rule.group *= 2;
    rule.evidence = described;
    if (generation > ada || bits(a) < 16) return assuming(rule, "the dense rule on what A stores");
  }
  if (bits(a) == 6 || bits(b) == 6) return assuming(rule, "the rule for 8-bit floats");
  if (info(chip).sm == 121) return assuming(rule, "the rule of sm_120");
  if (generation == blackwell && info(chip).sm != 100) return assuming(rule, "the rule of sm_100");
  if (one_of(info(chip).sm, 72, 87, 88)) rule.evidence = std::max(rule.evidence, described);
  return rule;
}

Numerics amd(const Form& form, Generation generation, Elem a) {
  const Shape shape = form.shape;
  const int bf16_a_lane = shape.m * shape.k * shape.blocks / 64;
  if (generation == cdna1) return {exact, described, a == bf16 ? 2 : 4};
  if (generation == cdna2) return {flushed_tree, described, a == bf16 ? bf16_a_lane : 4};
  if (generation != cdna3) {
    return assuming({exact, assumed, shape.k}, "the exact sum, rounded once");
  }
  Numerics rule{bits(a) == 8 ? two_stage_by_parity : two_stage, described, 128 / bits(a)};
  if (!form.arithmetic.sparse) return rule;
  rule.group *= 2;
  return assuming(rule, "the dense rule on what A stores");
}

}  // namespace

Numerics numerics(const Form& form, Chip chip, Elem a, Elem b, Elem d) {
  if (!is_float(a)) return {integer, described};
  if (one_of(a, f32, f64)) return {fma_chain, described};
  return vendor_of(chip) == Vendor::nvidia ? nvidia(form, chip, a, b, d)
                                           : amd(form, info(chip).generation, a);
}

}  // namespace warpmat::catalog
