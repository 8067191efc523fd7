#include "catalog/nvvm/nvvm.h"

#include <array>

namespace warpmat::catalog::nvvm {
namespace {

using Text = std::string_view;
using Choices = std::array<Text, 9>;

/// Removes and returns what comes before `separator`, or all.
Text take_until(Text& text, char separator) {
  const Text taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

/// Whether `name` is one of those that `pattern` allows, and by which spellings.
bool matches(Text pattern, Text name, std::span<Text> chosen) {
  const size_t same = std::ranges::mismatch(pattern, name).in1 - pattern.begin();
  pattern.remove_prefix(same);
  name.remove_prefix(same);
  if (!pattern.starts_with('{')) return pattern.empty() && name.empty();
  pattern.remove_prefix(1);
  for (Text alternatives = take_until(pattern, '}'); !alternatives.empty();) {
    Text spelling = take_until(alternatives, '|');
    const bool is_renamed = spelling.find('=') != Text::npos;
    const Text word = take_until(spelling, '=');
    chosen[0] = is_renamed ? spelling : word;
    if (name.starts_with(word) && matches(pattern, name.substr(word.size()), chosen.subspan(1)))
      return true;
  }
  return false;
}

std::string filled(Text ptx, const Choices& chosen) {
  std::string result(take_until(ptx, '$'));
  while (!ptx.empty()) {
    Text spellings = chosen[ptx[0] - '1'];
    for (ptx.remove_prefix(1); ptx.starts_with('\''); ptx.remove_prefix(1))
      take_until(spellings, '/');
    result += take_until(spellings, '/');
    result += take_until(ptx, '$');
  }
  return result;
}

}  // namespace

std::optional<Intrinsic> find(std::string_view name) {
  constexpr Text prefix = "llvm.nvvm.";
  if (!name.starts_with(prefix)) return std::nullopt;
  Choices chosen;
  for (const std::span<const Family> group : {threads, memory, arithmetic, conversions, textures}) {
    for (const Family& family : group) {
      if (matches(family.name, name.substr(prefix.size()), chosen))
        return Intrinsic{&family, filled(family.ptx, chosen)};
    }
  }
  return std::nullopt;
}

}  // namespace warpmat::catalog::nvvm
