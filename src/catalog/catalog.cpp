#include "catalog/catalog.h"

#include <algorithm>

#include "catalog/names.h"
#include "catalog/rows.h"
#include "support/error.h"

namespace warpmat::catalog {
namespace {

std::span<const rows::IndexEntry> entries(std::span<const rows::IndexEntry> index,
                                          std::string_view key) {
  const auto found = std::ranges::equal_range(index, hash_of(key), {}, &rows::IndexEntry::hash);
  return {found.begin(), found.end()};
}

/// The instruction in a line of code, without its guard and operands.
std::string_view opcode_in(std::string_view line) {
  constexpr std::string_view blank = " \t\r\n\"'";
  line.remove_prefix(std::min(line.find_first_not_of(blank), line.size()));
  if (line.starts_with("@llvm.")) return opcode_in(line.substr(1));
  if (line.starts_with('@')) {
    return opcode_in(line.substr(std::min(line.find_first_of(blank), line.size())));
  }
  return line.substr(0, line.find_first_of(" \t\r\n\"';({["));
}

/// AMD renamed its instructions for gfx942, and LLVM's names tell which became which.
std::vector<Note> other_names(const Form& form, const Target& target) {
  if (form.vendor() != Vendor::amd) return {};
  for (const IntrinsicUse& use : find_intrinsic(form.intrinsics.front().name)) {
    if (use.form->runs_on(target) && use.form->name != form.name) {
      return {{.message = formatted("{} calls it {}", target.chip, use.form->name)}};
    }
  }
  return {};
}

}  // namespace

std::span<const Form> all_forms() { return rows::forms; }

std::vector<const Form*> find_instruction(std::string_view name) {
  const std::string key = canonical_name(name);
  std::vector<const Form*> found;
  for (const rows::IndexEntry& entry : entries(rows::by_canonical_name, key)) {
    const Form& form = rows::forms[entry.form];
    if (form.name == name || canonical_name(form.name) == key) found.push_back(&form);
  }
  return found;
}

std::vector<IntrinsicUse> find_intrinsic(std::string_view name) {
  name = without_overload_suffixes(name);
  std::vector<IntrinsicUse> found;
  for (const rows::IndexEntry& entry : entries(rows::by_intrinsic, name)) {
    const Form& form = rows::forms[entry.form];
    for (const Intrinsic& intrinsic : form.intrinsics) {
      if (intrinsic.name == name) found.push_back({&form, &intrinsic});
    }
  }
  return found;
}

Space space_named_in(std::string_view name) {
  for (const std::string_view qualifier : split(name, '.')) {
    if (qualifier == "global") return Space::global;
    if (one_of(qualifier, "shared", "shared::cta")) return Space::shared;
  }
  return Space::generic;
}

std::string why_none_runs(std::string_view what, std::span<const Form* const> forms,
                          const Target& target) {
  Availability anywhere = *forms.front()->availability;
  for (const Form* form : forms) anywhere = anywhere | *form->availability;
  return why_unavailable(what, anywhere, target)
      .value_or(formatted("{} does not have {} in waves of {}", target.chip, what, target.wave));
}

std::vector<const Form*> look_up(std::string_view text, const std::optional<Target>& target) {
  const std::string_view name = opcode_in(text);
  std::vector<const Form*> forms = find_instruction(name);
  if (const Space space = space_named_in(name); !forms.empty() && space != Space::generic) {
    const Form& form = *forms.front();
    if (form.space_at == 0) fail({}, "{} takes no state space", form.name);
    if (std::ranges::count(form.memory.spaces, space) == 0) {
      fail({}, "{} reaches {} memory, not {}", form.name, fmt::join(form.memory.spaces, " and "),
           space);
    }
  }
  for (const IntrinsicUse& use : find_intrinsic(name)) {
    if (forms.empty() || forms.back() != use.form) forms.push_back(use.form);
  }
  if (forms.empty()) throw Error(explain_unknown(name));
  if (!target) return forms;

  std::vector<const Form*> available;
  std::ranges::copy_if(forms, std::back_inserter(available),
                       [&](const Form* form) { return form->runs_on(*target); });
  if (!available.empty()) return available;
  throw Error({.message = why_none_runs(forms.front()->name, forms, *target),
               .notes = other_names(*forms.front(), *target)});
}

}  // namespace warpmat::catalog
