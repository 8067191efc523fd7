#include "catalog/declare/family.h"

#include <algorithm>

#include "support/error.h"

namespace warpmat::catalog {

AnyFamily::Spelling AnyFamily::fill(std::string_view pattern, const Choice& choice) const {
  Spelling filled;
  std::string& text = filled.name;
  for (size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const size_t close = pattern.find('}', open);
    const std::string_view axis_name = pattern.substr(open + 1, close - open - 1);
    const auto found = std::ranges::find(axes_, axis_name, &AxisTexts::name);
    if (found == axes_.end() && axis_name != "ss") fail({}, "{} has no axis {}", name_, axis_name);

    const std::string_view value =
        found == axes_.end() ? std::string_view() : found->texts[choice[found - axes_.begin()]];
    const bool drops_separator = value.empty() && open > 0 && one_of(pattern[open - 1], '.', '_');
    text += pattern.substr(0, open - (drops_separator ? 1 : 0));
    text += value;
    if (found == axes_.end()) filled.space_at = text.size();
    pattern.remove_prefix(close + 1);
  }
  text += pattern;
  return filled;
}

AnyFamily::Spelling AnyFamily::spelling(const Choice& choice) const {
  return fill(spelling_template(choice), choice);
}

std::vector<IntrinsicSpec> AnyFamily::intrinsics(const Choice& choice) const {
  std::vector<IntrinsicSpec> specs = intrinsic_templates(choice);
  for (IntrinsicSpec& spec : specs) {
    spec.name = lower_case(fill(spec.name, choice).name);
    for (size_t at = 0; (at = spec.name.find("::")) != std::string::npos;) {
      spec.name.replace(at, 2, ".");
    }
  }
  return specs;
}

}  // namespace warpmat::catalog
