// Says why a name is in no row. It finds the nearest row, then changes one qualifier at a time
// until the family spells the very name that was given: the rules which that variant breaks are the
// cause.
#include <algorithm>
#include <cctype>
#include <limits>

#include "catalog/catalog.h"
#include "catalog/declare/family.h"
#include "catalog/names.h"
#include "catalog/rows.h"

namespace warpmat::catalog {
namespace {

constexpr size_t longest_name = 200;
constexpr size_t suggestions = 3;
constexpr size_t starting_rows = 12;

bool is_intrinsic(std::string_view name) { return name.starts_with("llvm."); }

/// The form in which names are compared.
std::string comparable(std::string_view name) {
  return is_intrinsic(name) ? std::string(without_overload_suffixes(name)) : canonical_name(name);
}

/// The pieces of a name between dots and underscores, as a set of hashes.
class Pieces {
 public:
  explicit Pieces(std::string_view name) {
    for (size_t start = 0, end = 0; end <= name.size(); ++end) {
      if (end < name.size() && !one_of(name[end], '.', '_')) continue;
      const std::string_view piece = name.substr(start, end - start);
      // The first piece is the mnemonic, which says more than any qualifier.
      if (!one_of(piece, "sync", "aligned")) bits_[hash_of(piece) % 61] += start == 0 ? 3 : 1;
      start = end + 1;
    }
  }

  int distance(const Pieces& other) const {
    int sum = 0;
    for (size_t i = 0; i < bits_.size(); ++i) sum += std::abs(bits_[i] - other.bits_[i]);
    return sum;
  }

 private:
  std::array<int8_t, 64> bits_{};
};

struct Candidate {
  int distance;
  size_t row;
  std::string_view name;

  auto operator<=>(const Candidate&) const = default;
};

/// The rows whose names are nearest. Counting shared pieces is quick, so that goes first.
std::vector<Candidate> nearest_rows(std::string_view wanted) {
  const Pieces pieces(wanted);
  std::vector<Candidate> all;
  for (size_t row = 0; row < rows::forms.size(); ++row) {
    const auto consider = [&](std::string_view name) {
      all.push_back({pieces.distance(Pieces(name)), row, name});
    };
    if (!is_intrinsic(wanted)) {
      consider(rows::forms[row].name);
      continue;
    }
    for (const Intrinsic& intrinsic : rows::forms[row].intrinsics) consider(intrinsic.name);
  }
  const size_t kept = std::min<size_t>(all.size(), 100);
  std::ranges::partial_sort(all, all.begin() + kept);
  all.resize(kept);
  for (Candidate& one : all)
    one.distance = 2 * one.distance + edit_distance(wanted, comparable(one.name));
  std::ranges::sort(all);
  return all;
}

int distance_to(std::string_view wanted, const AnyFamily& family, const Choice& choice) {
  if (!is_intrinsic(wanted)) return edit_distance(wanted, comparable(family.spelling(choice).name));
  int least = std::numeric_limits<int>::max();
  for (const IntrinsicSpec& spec : family.intrinsics(choice)) {
    least = std::min(least, edit_distance(wanted, spec.name));
  }
  return least;
}

/// The variant that is spelled `wanted`, if single changes that each come closer lead to it.
std::optional<Choice> walk_to(std::string_view wanted, const AnyFamily& family, Choice choice) {
  int distance = distance_to(wanted, family, choice);
  for (int before = 0; distance > 0 && distance != before;) {
    before = distance;
    for (size_t axis = 0; axis < choice.size(); ++axis) {
      Choice changed = choice;
      for (changed[axis] = 0; changed[axis] < family.axes()[axis].texts.size(); ++changed[axis]) {
        const std::string text = lower_case(family.axes()[axis].texts[changed[axis]]);
        if (wanted.find(text.substr(0, text.find_first_of(".:"))) == std::string_view::npos)
          continue;
        if (const int now = distance_to(wanted, family, changed); now < distance) {
          distance = now;
          choice = changed;
        }
      }
    }
  }
  return distance == 0 ? std::optional(choice) : std::nullopt;
}

std::vector<std::string> broken_rules(std::string_view wanted, std::span<const Candidate> nearest) {
  const Families families;
  for (const Candidate& start : nearest.first(std::min(nearest.size(), starting_rows))) {
    const rows::Origin& origin = rows::origins[start.row];
    const AnyFamily& family = *families.all()[origin.family];
    if (const auto found = walk_to(wanted, family, {origin.choice.begin(), origin.choice.end()})) {
      return family.broken_rules(*found);
    }
  }
  return {};
}

/// For an intrinsic that LLVM lacks, the instruction that the user must have meant.
const Form* form_without_intrinsic(std::string_view wanted) {
  constexpr std::string_view prefix = "llvm.nvvm.";
  if (!wanted.starts_with(prefix)) return nullptr;
  const std::string_view rest = wanted.substr(prefix.size());
  const std::vector<Candidate> nearest = nearest_rows(canonical_name(rest));
  const Form& form = rows::forms[nearest.front().row];
  const auto mnemonic = [](std::string_view name) { return name.substr(0, name.find('.')); };
  const bool family_has_none = std::ranges::none_of(rows::forms, [&](const Form& other) {
    return mnemonic(other.name) == mnemonic(rest) && !other.intrinsics.empty();
  });
  return family_has_none && mnemonic(form.name) == mnemonic(rest) ? &form : nullptr;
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

  std::vector<Candidate> nearest = nearest_rows(wanted);
  std::erase_if(nearest, [&](const Candidate& one) {
    return Pieces(wanted).distance(Pieces(one.name)) > 12 &&
           edit_distance(wanted, comparable(one.name)) > std::ssize(wanted) / 2;
  });
  const std::vector<std::string> broken = broken_rules(wanted, nearest);
  Diagnostic why{.message = broken.empty() ? formatted("no matrix instruction is named '{}'", name)
                                           : formatted("{} does not exist: {}", name,
                                                       fmt::join(broken, "; "))};
  std::vector<std::string> names;
  for (const Candidate& one : nearest) {
    if (names.size() == suggestions || one.distance > nearest.front().distance + 2) break;
    if (std::ranges::count(names, one.name) == 0) names.emplace_back(one.name);
  }
  why.notes.push_back({.message = names.empty() ? "`warpmat list` prints all the names"
                                                : "the nearest is " + listed(names, "or")});
  return why;
}

}  // namespace warpmat::catalog
