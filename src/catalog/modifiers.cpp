#include "catalog/modifiers.h"

#include <algorithm>

#include "support/text.h"

namespace warpmat::catalog {
namespace {

int setting(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() ? 0 : found->second;
}

/// Whether cbsz and blgp move data between lanes, as they do in the plain MFMA forms.
bool broadcasts(const Form& form) {
  return form.find("abid") != nullptr && !form.arithmetic.sparse &&
         form.find("a")->type != Elem::f64;
}

int selector_of(const Operand& operand, const Settings& settings) {
  const auto get = [&](std::string_view name) { return setting(settings, name); };
  if (operand.name == "meta") {
    return get("selector") + get("index_key") + (get("cbsz") == 0 ? get("abid") : 0);
  }
  if (!operand.name.starts_with("scale_")) return 0;
  const char matrix = operand.name.back();
  const auto lanes = std::ranges::find(operand.layout.lane, Dim::selector, &Digit::dim);
  const int thread_step = lanes == operand.layout.lane.end() ? 0 : lanes->step;
  return get(formatted("byte_{}", matrix)) + get(formatted("thread_{}", matrix)) * thread_step;
}

int lane_under_blgp(int lane, int blgp) {
  if (blgp == 0) return lane;
  if (blgp <= 2) return lane % 32 + 32 * (blgp - 1);
  if (blgp == 3) return (lane + 16) % 64;
  return lane % 16 + 16 * (blgp - 4);
}

}  // namespace

std::string values_in_words(std::span<const int> values) {
  const auto uneven = [&](int a, int b) { return b - a != values[1] - values[0]; };
  if (values.size() > 3 && std::ranges::adjacent_find(values, uneven) == values.end()) {
    const int step = values[1] - values[0];
    return formatted("{} to {}{}", values.front(), values.back(),
                     step > 1 ? formatted(" in steps of {}", step) : "");
  }
  std::vector<std::string> texts;
  for (const int value : values) texts.push_back(std::to_string(value));
  return listed(texts, "or");
}

std::optional<std::string> why_illegal(const Form& form, const Settings& settings) {
  for (const auto& [name, value] : settings) {
    const Operand* operand = form.find(name);
    if (operand == nullptr) return formatted("{} has no operand '{}'", form.name, name);
    if (!operand->legal.empty() && std::ranges::count(operand->legal, value) == 0) {
      return formatted("{} of {} is {}, not {}", name, form.name, values_in_words(operand->legal),
                       value);
    }
  }
  const int sharing = 1 << (broadcasts(form) ? setting(settings, "cbsz") : 0);
  if (broadcasts(form) && setting(settings, "abid") >= sharing) {
    return formatted("abid of {} must be below 2^cbsz, which is {}", form.name, sharing);
  }
  return std::nullopt;
}

std::vector<Place> places(const Form& form, const Operand& operand, const Layout& layout,
                          const Settings& settings) {
  std::vector<Place> all = places(layout, selector_of(operand, settings));
  const bool moves_lanes = broadcasts(form);
  const int sharing = moves_lanes ? 1 << setting(settings, "cbsz") : 1;
  const int half = one_of(operand.name, "c", "d") ? 16 * setting(settings, "opsel") : 0;
  for (Place& place : all) {
    if (moves_lanes && operand.name == "a") {
      place.lane += (setting(settings, "abid") - place.block % sharing) * form.shape.m;
    } else if (moves_lanes && operand.name == "b") {
      place.lane = lane_under_blgp(place.lane, setting(settings, "blgp"));
    }
    place.bit_lo += half;
    place.bit_hi += half;
  }
  return all;
}

Sign sign_at(const Operand& operand, const Place& place, const Settings& settings) {
  if (!one_of(operand.name, "a", "b", "c")) return {};
  const auto get = [&](std::string_view stem) {
    return setting(settings, formatted("{}_{}", stem, operand.name));
  };
  const int matrix = operand.name[0] - 'a';
  if (operand.type == Elem::f64) return {.flipped = (setting(settings, "blgp") >> matrix & 1) != 0};
  if (operand.name == "c") {
    const int c_mod = setting(settings, "c_mod") | get("neg") | get("abs") << 1;
    return {.dropped = (c_mod & 2) != 0, .flipped = (c_mod & 1) != 0};
  }
  return {.flipped = get("sign") < 0 || get("negate") != 0 ||
                     get(place.bit_lo < 16 ? "neg" : "neg_hi") != 0};
}

}  // namespace warpmat::catalog
