#include <algorithm>
#include <charconv>

#include "generate/selection.h"
#include "support/error.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

const Operand& operand_named(const Form& form, const std::string& written) {
  const std::string name = lower_case(written);
  const bool is_matrix = one_of(name, "a", "b", "c", "d");
  for (const std::string& candidate : {name, name + "_desc",
                                       std::string(one_of(name, "e", "k") ? "meta"
                                                   : is_matrix            ? "r"
                                                                          : ""),
                                       std::string(name == "c" && form.shape.k > 0 ? "d" : "")}) {
    if (const Operand* found = form.find(candidate)) return *found;
  }
  std::vector<std::string> matrices;
  for (const Operand& operand : form.operands) {
    if (operand.rows > 0) matrices.emplace_back(operand.name);
  }
  refuse("{} has no operand '{}'; its matrices are {}", form.name, written,
         listed(matrices, "and"));
}

/// The first row that takes the settings. Refuses to choose between chips whose layouts differ.
const Form& chosen_form(const LayoutQuery& query) {
  const std::vector<const Form*> named = forms_named(query.name, query.among);
  std::vector<const Form*> forms = named;
  std::erase_if(forms,
                [&](const Form* form) { return why_illegal(*form, query.settings).has_value(); });
  if (forms.empty()) refuse("{}", *why_illegal(*named.front(), query.settings));

  const Form& first = *forms.front();
  for (const Form* other : forms) {
    const bool is_rival = other->lanes == first.lanes &&
                          (other->availability->chips & first.availability->chips) == 0;
    if (is_rival &&
        operand_named(*other, query.operand).layout != operand_named(first, query.operand).layout) {
      refuse("{} has one layout on {}, and another on {}; choose with -t", first.name,
             chips_in_words(*first.availability), chips_in_words(*other->availability));
    }
  }
  return first;
}

View view_of(const Form& form, const LayoutQuery& query) {
  const Form* const self = &form;
  const std::vector<Shape> shapes =
      complete_shape({&self, 1}, filter_of({.shape = query.among.shape}).shape);
  if (shapes.empty())
    refuse("{} has no shape {}; `warpmat show` gives those it has", form.name, query.among.shape);
  return {.settings = query.settings,
          .shape = shapes.back(),
          .swizzle = {.bytes = query.swizzle == "none" ? 16 : std::stoi(query.swizzle),
                      .piece = query.swizzle == "128x32" ? 32 : 16},
          .transposed = query.transposed};
}

}  // namespace

Settings parse_settings(std::span<const std::string> texts) {
  Settings settings;
  for (const std::string& text : texts) {
    const size_t equals = std::min(text.find('='), text.size());
    const char* end = text.data() + text.size();
    int value = 0;
    const auto read = std::from_chars(std::min(text.data() + equals + 1, end), end, value);
    if (read.ec != std::errc() || read.ptr != end)
      refuse("--set takes NAME=NUMBER, not '{}'", text);
    settings[text.substr(0, equals)] = value;
  }
  return settings;
}

Picture picture_of(const LayoutQuery& query) {
  if (!one_of(query.swizzle, "none", "32", "64", "128", "128x32")) {
    refuse("a swizzle is none, 32, 64, 128 or 128x32, not '{}'", query.swizzle);
  }
  const Form& form = chosen_form(query);
  const Operand& operand = operand_named(form, query.operand);
  if (operand.kind != OperandKind::descriptor && (query.swizzle != "none" || query.transposed)) {
    refuse("--swizzle and --transposed are for a matrix in shared memory, which {} is not",
           operand.name);
  }
  View view = view_of(form, query);
  if (form.meaning == Meaning::async_matmul && operand.kind == OperandKind::descriptor) {
    const std::string flag = formatted("trans_{}", operand.name[0]);
    if (const auto set = query.settings.find(flag); set != query.settings.end())
      view.transposed |= set->second != 0;
    if (view.transposed && form.find(flag) == nullptr) refuse("{} cannot transpose", form.name);
    if (query.swizzle == "128x32") refuse("{} has no swizzle 128x32", form.name);
  }
  return picture_of(form, operand, view);
}

std::string drawn(const Picture& picture, std::string_view format) {
  if (format == "table") return table(picture, /*coloured=*/false);
  if (format == "csv") return csv(picture);
  if (format == "json") return json(picture);
  if (format != "svg") refuse("a layout's format is table, csv, json or svg, not '{}'", format);
  return svg(picture);
}

}  // namespace warpmat::generate
