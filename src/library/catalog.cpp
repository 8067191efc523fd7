#include "warpmat/catalog.h"

#include <algorithm>

#include "generate/generate.h"
#include "generate/selection.h"
#include "generate/words.h"
#include "support/error.h"

namespace warpmat {
namespace {

Instruction instruction_of(const catalog::Form* form) {
  const auto [m, n, k, blocks] = form->shape;
  Instruction row{std::string(form->name),
                  std::string(name_of(form->vendor())),
                  std::string(form->family),
                  m,
                  n,
                  k,
                  blocks,
                  form->lanes};
  for (const Chip chip : generate::chips_of(*form->availability))
    row.targets.emplace_back(name_of(chip));
  for (const catalog::Intrinsic& intrinsic : form->intrinsics)
    row.intrinsics.emplace_back(intrinsic.name);
  return row;
}

}  // namespace

Result<std::vector<Instruction>> list_instructions(const Query& query) {
  return attempt([&] {
    std::vector<Instruction> rows;
    std::ranges::transform(generate::forms_of(query), std::back_inserter(rows), instruction_of);
    return rows;
  });
}

Result<std::string> instructions_json(const Query& query) {
  return attempt([&] { return generate::json(generate::forms_of(query)); });
}

Result<std::string> instruction_json(const std::string& name, const Query& query) {
  return attempt([&] { return generate::json_object(generate::forms_named(name, query)); });
}

Result<std::vector<ElementPlace>> layout_of(const LayoutQuery& query) {
  return attempt([&] {
    const generate::Picture picture = generate::picture_of(query);
    std::vector<ElementPlace> places;
    places.reserve(picture.places.size());
    for (const auto& [block, row, col, lane, reg, low, high] : picture.places)
      places.push_back({block, row, col, lane, reg, low, high});
    return places;
  });
}

Result<std::string> draw_layout(const LayoutQuery& query, const std::string& format) {
  return attempt([&] { return generate::drawn(generate::picture_of(query), format); });
}

}  // namespace warpmat
