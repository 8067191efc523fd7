// Properties that every row has.
#include "catalog/catalog.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "catalog/descriptors.h"
#include "catalog/modifiers.h"
#include "catalog/names.h"
#include "catalog/query.h"
#include "catalog/tensor_memory.h"
#include "support/text.h"

namespace warpmat::catalog {
namespace {

/// Each element of a `rows` x `cols` tile is held equally often.
void expect_cover(const Layout& layout, int blocks, int rows, int cols, const std::string& what) {
  std::vector<int> holders(static_cast<size_t>(blocks) * rows * cols);
  for (const Place& place : places(layout)) {
    ASSERT_TRUE(place.block < blocks && place.row < rows && place.col < cols) << what;
    ++holders[(place.block * rows + place.row) * cols + place.col];
  }
  EXPECT_GT(holders[0], 0) << what;
  EXPECT_EQ(std::ranges::count(holders, holders[0]), std::ssize(holders)) << what;
}

TEST(Catalog, TheMatricesOfAProductCoverItsShape) {
  std::set<const Operand*> seen;
  for (const Form& form : all_forms()) {
    if (!one_of(form.meaning, Meaning::matmul_add, Meaning::async_matmul)) continue;
    if (!seen.insert(form.operands.data()).second) continue;
    const auto [m, n, k, blocks] = form.shape;
    const int factors = form.arithmetic.scale_block > 0 ? k / form.arithmetic.scale_block : 0;
    const std::map<std::string_view, std::pair<int, int>> sizes{{"a", {m, k}},
                                                                {"b", {k, n}},
                                                                {"c", {m, n}},
                                                                {"d", {m, n}},
                                                                {"meta", {m, k}},
                                                                {"scale_a", {m, factors}},
                                                                {"scale_b", {factors, n}}};
    for (const Operand& operand : form.operands) {
      if (operand.kind != OperandKind::fragment) continue;
      const auto [rows, cols] = sizes.at(operand.name);
      ASSERT_EQ(std::tuple(operand.blocks, operand.rows, operand.cols),
                std::tuple(blocks, rows, cols))
          << form.name;
      ASSERT_EQ(operand.layout.lanes(), form.lanes) << form.name;
      if (n <= 32)
        expect_cover(operand.layout, blocks, rows, cols,
                     formatted("{} {}", form.name, operand.name));
    }
  }
}

TEST(Catalog, TensorMemoryLayoutsCoverEveryShape) {
  for (const std::string_view name :
       {"tcgen05.mma.cta_group::1.kind::tf32", "tcgen05.mma.cta_group::2.kind::i8",
        "tcgen05.mma.sp.cta_group::2.kind::f16", "tcgen05.mma.ws.sp.cta_group::1.kind::f8f6f4"}) {
    const Form& form = *find_instruction(name).at(0);
    for (const Shape shape : form.shapes()) {
      const std::string what = formatted("{} {}", name, shape);
      EXPECT_EQ(tensor_layout("d", form, shape).lanes(), 128 * form.arithmetic.cta_group) << what;
      expect_cover(tensor_layout("d", form, shape), 1, shape.m, shape.n, what);
      expect_cover(tensor_layout("a", form, shape), 1, shape.m, shape.k, what);
      if (form.arithmetic.sparse)
        expect_cover(tensor_layout("meta", form, shape), 1, shape.m, shape.k, what);
    }
  }
}

TEST(Catalog, EachValueOfASelectorReadsOtherPlaces) {
  const Form& form = *find_instruction("mma.sp.m16n8k16.row.col.f32.f16.f16.f32").at(0);
  const Operand& meta = *form.find("meta");
  for (const int selector : form.find("selector")->legal) {
    const std::vector<Place> read = places(form, meta, meta.layout, {{"selector", selector}});
    EXPECT_EQ(read.size(), 16 * 16);
    for (const Place& place : read) EXPECT_EQ(place.lane % 4, selector);
  }

  const Form& scaled =
      *find_instruction("mma.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0")
           .at(0);
  const Operand& factors = *scaled.find("scale_a");
  EXPECT_EQ(places(scaled, factors, factors.layout, {{"byte_a", 2}, {"thread_a", 1}}).back(),
            (Place{.row = 15, .col = 1, .lane = 31, .bit_lo = 24, .bit_hi = 31}));
}

TEST(Catalog, PtxNamesAreUnique) {
  std::set<std::string> names;
  for (const Form& form : all_forms()) {
    if (form.vendor() == Vendor::nvidia)
      EXPECT_TRUE(names.insert(canonical_name(form.name)).second) << form.name;
  }
}

TEST(Catalog, NamesAndIntrinsicsLeadBackToTheirRows) {
  for (const Form& form : all_forms()) {
    EXPECT_EQ(std::ranges::count(find_instruction(form.name), &form), 1) << form.name;
    for (const Space space : form.memory.spaces) {
      EXPECT_EQ(find_instruction(form.spelling(space)), std::vector{&form}) << form.name;
    }
    for (const Intrinsic& intrinsic : form.intrinsics) {
      const auto uses = find_intrinsic(formatted("{}.p3", intrinsic.name));
      EXPECT_GE(std::ranges::count(uses, &form, &IntrinsicUse::form), 1) << intrinsic.name;
    }
  }
}

TEST(Catalog, AMisspeltNameSuggestsTheRowThatWasMeant) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const Form& form = all_forms()[random() % all_forms().size()];
    std::string typed(form.name);
    typed.insert(random() % typed.size(), "q");
    EXPECT_NE(explain_unknown(typed).text().find(form.name), std::string::npos)
        << explain_unknown(typed).text();
  }
}

TEST(Catalog, WarpProductsComeBestFirst) {
  using enum Elem;
  EXPECT_EQ(best_product(s8, u8, s32, {Chip::sm_80}).name,
            "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32");
  EXPECT_EQ(best_product(f16, f16, f32, {Chip::sm_90a}, "wmma").shape, (Shape{16, 16, 16}));
  EXPECT_TRUE(products(bf16, bf16, f32, {Chip::sm_75}).empty());
}

TEST(Descriptors, DecodeAsThePtxManualsExampleOfATransposedMatrix) {
  // bf16, M-major, 64-byte swizzle: LBO is 512 bytes and SBO 1024.
  const uint64_t offsets = uint64_t{64} << 32 | 32 << 16 | 0x400 >> 4;
  for (const auto& [format, swizzle] : {std::pair{&wgmma_descriptor, uint64_t{2} << 62},
                                        {&tcgen05_descriptor, uint64_t{4} << 61}}) {
    const SharedMatrix matrix = decode_descriptor(*format, offsets | swizzle, true).value();
    const auto byte = [&](int mn, int k) { return matrix.bit_address(mn, k, 16, 16) / 8 - 0x400; };
    EXPECT_EQ(byte(9, 0), 18);
    EXPECT_EQ(byte(32, 0), 512);
    EXPECT_EQ(byte(0, 1), 64);
    EXPECT_EQ(byte(0, 2), 128 + 16);
    EXPECT_EQ(byte(0, 8), 1024);
  }
  EXPECT_FALSE(decode_descriptor(tcgen05_descriptor, uint64_t{3} << 61, false));
}

TEST(Descriptors, TypeCodesDependOnTheKind) {
  const auto type = [](std::string_view kind, std::string_view operand, int code) {
    const Form& form =
        *find_instruction(formatted("tcgen05.mma.cta_group::1.kind::{}", kind)).at(0);
    return described_type(form, *form.find(operand), code);
  };
  EXPECT_EQ(type("f16", "a", 1), Elem::bf16);
  EXPECT_EQ(type("i8", "a", 0), Elem::u8);
  EXPECT_EQ(type("i8", "d", 2), Elem::s32);
  EXPECT_EQ(type("f8f6f4", "b_desc", 5), Elem::e2m1);
  EXPECT_EQ(type("mxf4.block_scale", "a", 1), Elem::e2m1);
  EXPECT_EQ(type("tf32", "a", 0), std::nullopt);
}

}  // namespace
}  // namespace warpmat::catalog
