#include "generate/picture.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "catalog/catalog.h"
#include "support/error.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

/// Any shape, swizzle and legal settings.
View random_view(const Form& form, std::mt19937& random) {
  View view{.shape = form.shapes()[random() % form.shapes().size()],
            .swizzle = {16 << random() % 4},
            .transposed = random() % 2 == 0};
  for (const Operand& operand : form.operands) {
    if (operand.legal.empty()) continue;
    Settings more = view.settings;
    more[std::string(operand.name)] = operand.legal[random() % operand.legal.size()];
    if (!why_illegal(form, more)) view.settings = more;
  }
  return view;
}

TEST(Picture, EveryMatrixIsDrawnWholeOrSaidToBeUnspecified) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    const Form& form = all_forms()[random() % all_forms().size()];
    const View view = random_view(form, random);
    for (const Operand& operand : form.operands) {
      if (operand.rows == 0) continue;
      SCOPED_TRACE(formatted("{} {} {}", form.name, operand.name, view.shape));
      Result<Picture> picture = attempt([&] { return picture_of(form, operand, view); });
      if (!picture) {
        EXPECT_NE(picture.error().message.find("unspecified"), std::string::npos);
        continue;
      }
      std::vector<Place> elements = picture->places;
      const auto repeats = std::ranges::unique(
          elements, {}, [](const Place& at) { return std::tuple(at.block, at.row, at.col); });
      const Place& last = picture->places.back();
      EXPECT_EQ(repeats.begin() - elements.begin(),
                (last.block + 1) * (last.row + 1) * (last.col + 1));
      EXPECT_EQ(std::ranges::count(table(*picture, false), '\n'),
                2 + (last.block + 1) * (last.row + (last.block > 0 ? 4 : 3)));
    }
  }
}

}  // namespace
}  // namespace warpmat::generate
