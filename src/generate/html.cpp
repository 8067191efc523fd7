#include <map>

#include "generate/json.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

constexpr std::string_view page =
#include "page.inc"
    ;

/// Values that many rows share, written once and then named by their index.
class SharedValues {
 public:
  std::string index_of(const std::string& value) {
    const auto [entry, is_new] = indices_.try_emplace(value, indices_.size());
    if (is_new) text_ += value + ",\n";
    return std::to_string(entry->second);
  }
  const std::string& text() const { return text_; }

 private:
  std::map<std::string, size_t> indices_;
  std::string text_;
};

std::string targets_json(const Form& form) {
  const Availability& where = *form.availability;
  return formatted(R"({{"chips":[{}],"words":"{}{}"}})",
                   joined(chips_of(where), ",", [](Chip chip) { return literal(name_of(chip)); }),
                   chips_in_words(where),
                   where.last == newest_ptx ? "" : formatted(", up to PTX {}", where.last));
}

}  // namespace

std::string html(Forms forms) {
  SharedValues shared;
  const std::string rows = joined(forms, ",\n", [&](const Form* form) {
    const std::string syntaxes =
        joined(form->syntaxes, ",", [](const Syntax& one) { return literal(one.text); });
    const std::string intrinsics =
        joined(form->intrinsics, ",", [](const Intrinsic& one) { return literal(one.name); });
    return formatted(R"(["{}","{}",{},{},{},{},[{}]])", form->name, form->family, form->lanes,
                     shared.index_of(targets_json(*form)), shared.index_of("[" + syntaxes + "]"),
                     shared.index_of("[" + intrinsics + "]"),
                     joined(form->operands, ",", [&](const Operand& one) {
                       return shared.index_of(operand_json(one));
                     }));
  });
  constexpr std::string_view marker = "/* the catalogue */";
  return std::string(page).replace(
      page.find(marker), marker.size(),
      formatted("const shared = [\n{}];\nconst table = [\n{}];", shared.text(), rows));
}

}  // namespace warpmat::generate
