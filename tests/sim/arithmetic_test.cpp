#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "catalog/catalog.h"
#include "sim/arithmetic/product.h"
#include "sim/machine/vectors.h"

namespace warpmat::sim {
namespace {

using enum Chip;
using Words = std::vector<uint32_t>;

Product product_of(const catalog::Form& form, Chip chip) {
  const Elem a = form.matrix("a").type, b = form.matrix("b").type, d = form.find("d")->type;
  const Elem c = form.find("c") != nullptr ? form.find("c")->type : d;
  const Elem scale = form.find("scale_a") != nullptr ? form.find("scale_a")->type : Elem::ue8m0;
  return {8,     form.shape.k, a, b, c, d, form.arithmetic, catalog::numerics(form, chip, a, b, d),
          scale, scale};
}

uint32_t dot_of(std::string_view name, Chip chip, const Words& a, const Words& b, uint32_t c) {
  const Product product = product_of(*catalog::look_up(name, Target{chip}).front(), chip);
  Words rows(product.k * panel_rows), cols(product.k * product.n), sums(product.n * panel_rows, c);
  for (size_t k = 0; k < a.size(); ++k) {
    rows[k * panel_rows] = a[k];
    cols[k] = b[k];
  }
  multiply(product, {rows.data(), cols.data(), sums.data()}, host_vectors(HostVectors::avx512));
  return sums[0];
}

constexpr std::string_view into_f32 = "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32";
constexpr std::string_view into_f16 = "wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16";
constexpr std::string_view of_bf16 = "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32";

TEST(FusedStep, EachGenerationKeepsOneMoreBit) {
  const Words a{0xf000, 0xb800, 0xb400, 0xb000}, b{0x6400, 0x3c00, 0x3c00, 0x3c00};
  EXPECT_EQ(dot_of(into_f32, sm_70, a, b, 0x4b000000), 0U);
  EXPECT_EQ(dot_of(into_f32, sm_80, a, b, 0x4b000000), 0xbf000000U);
  EXPECT_EQ(dot_of(into_f32, sm_90, a, b, 0x4b000000), 0xbf400000U);
}

TEST(FusedStep, AlignmentHasALowerLimit) {
  EXPECT_EQ(dot_of(into_f16, sm_80, {0x0c00, 0x0004}, {0x0800, 0x0002}, 0), 0U);
  EXPECT_EQ(dot_of(into_f16, sm_90, {0x0c00, 0x0004}, {0x0800, 0x0002}, 0), 1U);
}

TEST(FusedStep, TruncatesAndGivesPlusZero) {
  for (const Chip chip : {sm_70, sm_80, sm_90}) {
    EXPECT_EQ(dot_of(into_f32, chip, {0x3c00}, {0x0003}, 0x3f800000), 0x3f800001U);
    EXPECT_EQ(dot_of(into_f16, chip, {0x8400}, {0x0400}, 0), 0U);
    EXPECT_EQ(dot_of(into_f32, chip, {0x8000}, {0x3c00}, 0x80000000), 0U);
  }
}

TEST(FusedStep, ProductsDoNotOverflowButResultsDo) {
  EXPECT_EQ(dot_of(of_bf16, sm_80, {0x7f00, 0xff00}, {0x7f00, 0x7f00}, 0), 0U);
  EXPECT_EQ(dot_of(of_bf16, sm_80, {0xff00}, {0x4000}, 0), 0xff800000U);
  EXPECT_EQ(dot_of(into_f16, sm_80, {0x7bff}, {0x4000}, 0), 0x7c00U);
  EXPECT_EQ(dot_of(of_bf16, sm_80, {0x0080}, {0x3e80}, 0), 0x00200000U);
}

TEST(FusedStep, SpecialValues) {
  EXPECT_EQ(dot_of(into_f32, sm_80, {0x7c00}, {0}, 0), 0x7fffffffU);
  EXPECT_EQ(dot_of(into_f32, sm_80, {0x7c00}, {0x3c00}, 0xff800000), 0x7fffffffU);
  EXPECT_EQ(dot_of(into_f32, sm_80, {0x7c00}, {0xbc00}, 0x3f800000), 0xff800000U);
  EXPECT_EQ(dot_of(into_f16, sm_90, {0xfe01}, {0x3c00}, 0), 0x7fffU);
}

TEST(AmdRules, DifferInWhatSurvivesCancellation) {
  // 2^24 + 1 - 2^24, and then a subnormal product.
  const Words a{0x6c00, 0x3c00, 0xec00}, b{0x6c00, 0x3c00, 0x6c00};
  EXPECT_EQ(dot_of("v_mfma_f32_16x16x16f16", gfx908, a, b, 0), 0x3f800000U);
  EXPECT_EQ(dot_of("v_mfma_f32_16x16x16f16", gfx90a, a, b, 0), 0U);
  EXPECT_EQ(dot_of("v_mfma_f32_16x16x16_f16", gfx942, a, b, 0), 0x3f800000U);
  EXPECT_EQ(dot_of("v_mfma_f32_16x16x16f16", gfx90a, {1}, {0x3c00}, 0), 0U);
  EXPECT_EQ(dot_of("v_mfma_f32_16x16x16_f16", gfx942, {1}, {0x3c00}, 0), 0x33800000U);
}

/// Any bits, or numbers near a chosen size, so that sums cancel and tie, with some zeros.
Words random_words(std::mt19937& random, size_t count, Elem type, bool is_wild, int exponent) {
  Words words(count + panel_rows);
  for (uint32_t& word : words) {
    const float near = std::ldexp(static_cast<float>(static_cast<int>(random() % 4096) - 2048),
                                  exponent - 11 - static_cast<int>(random() % 12));
    const float value = random() % 8 == 0 ? 0 : near;
    const bool is_any = !is_float(type) || (is_wild && random() % 16 == 0);
    word = type == Elem::ue8m0 && !is_any ? 124 + exponent + random() % 8
           : is_any                       ? random() >> (32 - bits(type))
           : type == Elem::f32            ? as_bits(value)
                                          : Format(type).encode(value, {.finite = true});
  }
  return words;
}

TEST(Multiply, EqualsThePlainRuleWithEveryWidthOfVector) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int checked = 0;
  for (const catalog::Form& form : catalog::all_forms()) {
    const bool is_product = form.meaning == catalog::Meaning::matmul_add ||
                            (form.meaning == catalog::Meaning::async_matmul && form.shape.n == 8);
    if (!is_product || form.matrix("a").type == Elem::f64) continue;
    for (const Chip chip : {sm_70, sm_75, sm_80, sm_89, sm_90a, sm_120a, gfx908, gfx90a, gfx942,
                            gfx950, gfx1100, gfx1201, gfx1250}) {
      if (!form.runs_on(parse_target(name_of(chip), "", 0))) continue;
      const Product product = product_of(form, chip);
      for (const int exponent : {0, 7, -7, -12, 50, -50, -62}) {
        const bool is_wild = random() % 4 == 0;
        Words a = random_words(random, product.k * panel_rows, product.a, is_wild, exponent);
        const Words b = random_words(random, product.k * product.n, product.b, is_wild, exponent);
        Words c = random_words(random, product.n * panel_rows, product.c, is_wild, 2 * exponent);
        const Words scale_a =
            random_words(random, product.k, product.scale_a, is_wild, exponent / 2);
        const Words scale_b = random_words(random, product.k, product.scale_b, is_wild, 0);
        Words stored(a.size(), 1);
        for (size_t i = 0; form.arithmetic.sparse && i < a.size(); ++i) {
          if (random() % 2 == 0) a[i] = stored[i] = 0;
        }
        const auto panels = [&](Words& sums) {
          return Panels{a.data(),      b.data(),       sums.data(),
                        stored.data(), scale_a.data(), scale_b.data()};
        };
        Words expected = c;
        for (int i = 0; i < product.n * panel_rows; ++i) {
          expected[i] = dot(product, panels(c), i % panel_rows, i / panel_rows);
        }
        for (const HostVectors limit :
             {HostVectors::baseline, HostVectors::avx2, HostVectors::avx512}) {
          Words d = c;
          multiply(product, panels(d), host_vectors(limit));
          ASSERT_EQ(d, expected) << form.name << " on " << name_of(chip) << " near 2^" << exponent;
          ++checked;
        }
      }
    }
  }
  EXPECT_GT(checked, 10000);
}

}  // namespace
}  // namespace warpmat::sim
