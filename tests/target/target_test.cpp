#include <gtest/gtest.h>

#include "support/error.h"
#include "target/availability.h"

namespace warpmat {
namespace {

using enum Chip;

TEST(Target, NamesAreReadInAnyCase) {
  for (const Chip chip : all_chips) EXPECT_EQ(find_chip(name_of(chip)), chip);
  EXPECT_EQ(parse_target("SM_90A", "8.7").chip, sm_90a);
  EXPECT_EQ(parse_target("sm_90a", "87").ptx, ptx_isa(8, 7));
  EXPECT_EQ(parse_target("gfx90A").wave, 64);
  EXPECT_EQ(parse_target("gfx1100", "", 64).wave, 64);
}

TEST(Target, WhatCannotBeIsRefused) {
  EXPECT_THROW(parse_target("sm_60"), Error);
  EXPECT_THROW(parse_target("sm_80", "7.9"), Error);
  EXPECT_THROW(parse_target("sm_101a", "9.0"), Error);
  EXPECT_THROW(parse_target("gfx942", "8.0"), Error);
  EXPECT_THROW(parse_target("gfx1250", "", 64), Error);
}

TEST(Availability, AChipCannotHaveAFeatureBeforePtxKnowsTheChip) {
  constexpr Availability ampere = since(sm_80, ptx_isa(7, 1));
  EXPECT_FALSE(ampere.has(sm_75));
  EXPECT_FALSE(ampere.has(gfx942));
  EXPECT_EQ(ampere.first_ptx(sm_80), ptx_isa(7, 1));
  EXPECT_EQ(ampere.first_ptx(sm_90), ptx_isa(7, 8));
  EXPECT_EQ(chips_in_words(ampere), "sm_80 and later");
  EXPECT_EQ(chips_in_words(ampere | only({gfx90a, gfx942})), "sm_80 and later, gfx90a and gfx942");
  EXPECT_EQ(chips_in_words(since(sm_70) & until(ptx_isa(6, 4))), "sm_70, sm_72 and sm_75");
}

TEST(Availability, AFamilyIsItsSpecificAndFamilyTargets) {
  EXPECT_EQ(chips_in_words(families_of({sm_100f})), "sm_100a, sm_100f, sm_103a and sm_103f");
  EXPECT_EQ(chips_in_words(families_of({sm_110f})), "sm_101a, sm_101f, sm_110a and sm_110f");
}

TEST(Availability, BothTakesTheLaterVersionAndEitherTheEarlier) {
  constexpr Availability old = since(sm_75, ptx_isa(7, 0)), young = since(sm_80, ptx_isa(8, 0));
  EXPECT_EQ(old & young, young);
  EXPECT_EQ(old | young, old);
}

}  // namespace
}  // namespace warpmat
