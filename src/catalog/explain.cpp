// Says why a name is in no row. It finds the nearest row, then changes one qualifier at a time
// until the family spells the very name that was given: the rules which that variant breaks are the
// cause.
#include <algorithm>
#include <array>
#include <limits>

#include "catalog/catalog.h"
#include "catalog/declare/rules.h"
#include "catalog/names.h"
#include "catalog/rows.h"

namespace warpmat::catalog {
namespace {

constexpr size_t longest_name = 200;
constexpr size_t rows_compared = 150;
constexpr size_t suggestions = 3;

bool is_intrinsic(std::string_view name) { return name.starts_with("llvm."); }

/// The form in which names are compared.
std::string comparable(std::string_view name) {
  return is_intrinsic(name) ? std::string(without_overload_suffixes(name)) : canonical_name(name);
}

/// How often each three letters in a row occur: a quick measure of likeness that ignores order.
class Trigrams {
 public:
  explicit Trigrams(std::string_view name) : size_(std::ssize(name)) {
    each_in(name, [&](size_t trigram) { ++counts_[trigram]; });
  }

  /// Roughly, how many of them only one of the names has.
  int distance(std::string_view other) const {
    std::array<uint8_t, buckets> left = counts_;
    int common = 0;
    each_in(other, [&](size_t trigram) {
      common += left[trigram] > 0 ? 1 : 0;
      left[trigram] -= left[trigram] > 0 ? 1 : 0;
    });
    constexpr std::string_view optional = ".sync.aligned";
    const bool has_optional =
        other.find(optional) != std::string_view::npos && !is_intrinsic(other);
    return static_cast<int>(size_ + other.size() - (has_optional ? optional.size() : 0)) -
           2 * common;
  }

 private:
  static constexpr size_t buckets = 1024;

  static void each_in(std::string_view name, auto visit) {
    uint32_t window = 0;
    for (const char c : name) {
      window = (window << 8 | static_cast<unsigned char>(c)) & 0xffffff;
      visit((window * 0x9e3779b1 >> 16) % buckets);
    }
  }

  std::array<uint8_t, buckets> counts_{};
  long size_;
};

struct Candidate {
  int distance;
  size_t row;
  std::string_view name;

  auto operator<=>(const Candidate&) const = default;
};

/// The rows whose names are fewest edits from `name`, of those that have most of it.
std::vector<Candidate> nearest_rows(std::string_view name) {
  const std::string wanted = comparable(name);
  const std::string plain = is_intrinsic(name) ? wanted : without_optional_qualifiers(name);
  const Trigrams trigrams(plain);
  std::vector<Candidate> all;
  for (size_t row = 0; row < rows::forms.size(); ++row) {
    const Form& form = rows::forms[row];
    if (!is_intrinsic(name)) all.push_back({trigrams.distance(form.name), row, form.name});
    for (size_t i = 0; is_intrinsic(name) && i < form.intrinsics.size(); ++i) {
      all.push_back({trigrams.distance(form.intrinsics[i].name), row, form.intrinsics[i].name});
    }
  }
  std::ranges::nth_element(all, all.begin() + rows_compared);
  all.resize(rows_compared);
  // A misspelt qualifier sorts into another place, so the order as typed gets its chance too.
  for (Candidate& one : all) {
    one.distance = is_intrinsic(name)
                       ? edit_distance(wanted, one.name)
                       : std::min({edit_distance(wanted, canonical_name(one.name)),
                                   edit_distance(plain, without_optional_qualifiers(one.name)),
                                   edit_distance(name, one.name)});
  }
  std::ranges::sort(all);
  return all;
}

/// Walks through the variants of one family, legal or not, toward a name.
class Walk {
 public:
  Walk(std::string_view wanted, const AnyFamily& family, const rows::Origin& start)
      : wanted_(wanted),
        family_(family),
        choice_(start.choice.begin(), start.choice.end()),
        distance_(distance_of(choice_)) {
    for (int before = 0; distance_ > 0 && distance_ != before;) {
      before = distance_;
      for (size_t axis = 0; axis < choice_.size(); ++axis) improve(axis);
    }
  }

  /// The broken rules if it arrived, or else the one qualifier that has no such value.
  std::vector<std::string> causes() const {
    if (distance_ == 0) return family_.broken_rules(choice_);
    for (size_t axis = 0; axis < choice_.size() && !is_intrinsic(wanted_); ++axis) {
      if (differs_only_in(axis)) {
        const auto& [name, texts] = family_.axes()[axis];
        return {formatted("its {} is one of {}", name, alternatives(texts, std::identity()))};
      }
    }
    return {};
  }

 private:
  int distance_of(const Choice& choice) const {
    if (!is_intrinsic(wanted_))
      return edit_distance(wanted_, comparable(family_.spelling(choice).name));
    int least = std::numeric_limits<int>::max();
    for (const IntrinsicSpec& spec : family_.intrinsics(choice)) {
      least = std::min(least, edit_distance(wanted_, spec.name));
    }
    return least;
  }

  void improve(size_t axis) {
    const std::vector<std::string>& texts = family_.axes()[axis].texts;
    Choice changed = choice_;
    for (changed[axis] = 0; changed[axis] < texts.size(); ++changed[axis]) {
      const std::string text = lower_case(texts[changed[axis]]);
      if (wanted_.find(text.substr(0, text.find_first_of(".:"))) == std::string_view::npos)
        continue;
      if (const int now = distance_of(changed); now < distance_) {
        distance_ = now;
        choice_ = changed;
      }
    }
  }

  /// Whether the name has other text where this axis has its own, and is the same around it.
  bool differs_only_in(size_t axis) const {
    const std::vector<std::string>& texts = family_.axes()[axis].texts;
    if (std::ranges::count(texts, "") > 0 || texts.size() < 2) return false;
    const std::string text = lower_case(texts[choice_[axis]]);
    const std::string here = comparable(family_.spelling(choice_).name);
    Choice changed = choice_;
    changed[axis] = (choice_[axis] + 1) % texts.size();
    const std::string there = comparable(family_.spelling(changed).name);
    if (here == there) return false;
    const size_t at = here.rfind(text, std::ranges::mismatch(here, there).in1 - here.begin());
    if (at == std::string::npos) return false;
    const std::string_view before = std::string_view(here).substr(0, at);
    const std::string_view after = std::string_view(here).substr(at + text.size());
    return wanted_.size() > before.size() + after.size() && wanted_.starts_with(before) &&
           wanted_.ends_with(after) &&
           wanted_.substr(at, wanted_.size() - at - after.size()).find_first_of("._") ==
               std::string_view::npos;
  }

  std::string_view wanted_;
  const AnyFamily& family_;
  Choice choice_;
  int distance_;
};

std::vector<std::string> causes(std::string_view wanted, std::span<const Candidate> nearest) {
  const Families families;
  std::vector<uint8_t> tried;
  for (const Candidate& start : nearest) {
    const rows::Origin& origin = rows::origins[start.row];
    if (std::ranges::count(tried, origin.family) == 2) continue;
    tried.push_back(origin.family);
    std::vector<std::string> found = Walk(wanted, *families.all()[origin.family], origin).causes();
    if (!found.empty()) return found;
  }
  return {};
}

/// For an intrinsic of a family to which LLVM gives none, the instruction that was meant.
const Form* form_without_intrinsic(std::string_view wanted) {
  constexpr std::string_view prefix = "llvm.nvvm.";
  if (!wanted.starts_with(prefix)) return nullptr;
  const std::string_view rest = wanted.substr(prefix.size());
  const std::string_view family = rest.substr(0, rest.find('.'));
  const auto member = std::ranges::find(rows::forms, family, &Form::family);
  if (member == rows::forms.end() || std::ranges::any_of(rows::forms, [&](const Form& form) {
        return form.family == family && !form.intrinsics.empty();
      })) {
    return nullptr;
  }
  const Form& nearest = rows::forms[nearest_rows(rest).front().row];
  return nearest.family == family ? &nearest : &*member;
}

}  // namespace

Diagnostic explain_unknown(std::string_view name) {
  name = name.substr(0, longest_name);
  const std::string wanted = comparable(name);
  if (const Form* form = form_without_intrinsic(wanted)) {
    return {.message = formatted("LLVM has no intrinsic {}", name),
            .notes = {
                {.message = formatted("write it as inline assembly, which `warpmat show {}` prints",
                                      form->name)}}};
  }

  std::vector<Candidate> nearest = nearest_rows(name);
  std::erase_if(nearest,
                [&](const Candidate& one) { return one.distance > std::ssize(wanted) / 2; });
  const std::vector<std::string> broken = causes(wanted, nearest);
  Diagnostic why{.message = broken.empty() ? formatted("no matrix instruction is named '{}'", name)
                                           : formatted("{} does not exist: {}", name,
                                                       fmt::join(broken, "; "))};
  std::vector<std::string> names;
  for (const Candidate& one : nearest) {
    if (names.size() == suggestions || one.distance > nearest.front().distance + 1) break;
    if (std::ranges::count(names, one.name) == 0) names.emplace_back(one.name);
  }
  why.notes.push_back({.message = names.empty() ? "`warpmat list` prints all the names"
                                                : "the nearest is " + listed(names, "or")});
  return why;
}

}  // namespace warpmat::catalog
