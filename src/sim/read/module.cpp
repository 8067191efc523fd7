#include "sim/read/module.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace warpmat::sim {

std::optional<Type> find_type(std::string_view name) {
  if (name == "b128") return Type{Elem::b64, 2};
  const int count = name.ends_with("x2") ? 2 : name.ends_with("x4") ? 4 : 1;
  if (count > 1) name.remove_suffix(2);
  const std::optional<Elem> elem = find_elem(name);
  if (!elem || (count == 4 && bits(*elem) > 8)) return std::nullopt;
  return Type{*elem, count};
}

bool uses_grid_barrier(const Module& module, const Function& kernel) {
  const auto reads_its_address = [](const Statement& statement) {
    return statement.operands.size() == 2 && statement.operands[1].name == grid_barrier_low;
  };
  return std::ranges::any_of(module.functions, [&](const Function& function) {
    return (&function == &kernel || !function.is_kernel) &&
           std::ranges::any_of(function.body, reads_its_address);
  });
}

const Symbol* Module::find(std::string_view name, int scope) const {
  for (; scope >= 0; scope = scopes[scope].parent) {
    const Scope& here = scopes[scope];
    if (const auto found = here.names.find(name); found != here.names.end()) return &found->second;
    // The stem of a range may itself end in a digit, so every split is tried.
    for (size_t stem = name.size() - 1;
         stem > 0 && std::isdigit(static_cast<unsigned char>(name[stem])) != 0; --stem) {
      const auto found = here.register_ranges.find(name.substr(0, stem));
      if (found == here.register_ranges.end()) continue;
      uint64_t number = UINT64_MAX;
      std::from_chars(&name[stem], &name.back() + 1, number);
      if (number < found->second.count) return &found->second;
    }
  }
  return nullptr;
}

}  // namespace warpmat::sim
