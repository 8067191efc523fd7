#include "catalog/names.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "support/few.h"
#include "support/text.h"
#include "target/elem.h"

namespace warpmat::catalog {

std::string without_optional_qualifiers(std::string_view name) {
  const std::string lower = lower_case(name);
  std::string kept;
  for (const std::string_view qualifier : split(lower, '.')) {
    if (one_of(qualifier, "sync", "aligned", "global", "shared", "shared::cta")) continue;
    if (!kept.empty()) kept += '.';
    kept += qualifier;
  }
  return kept;
}

std::string canonical_name(std::string_view name) {
  const std::string plain = without_optional_qualifiers(name);
  std::vector<std::string_view> qualifiers = split(plain, '.');
  if (qualifiers.empty()) return "";

  // Layouts and types are matched to operands by position, so each keeps its own order.
  const auto sort_key = [](std::string_view qualifier) -> std::string_view {
    if (one_of(qualifier, "row", "col")) return "~layout";
    return find_elem(qualifier) ? "~type" : qualifier;
  };
  std::stable_sort(qualifiers.begin() + 1, qualifiers.end(),
                   [&](auto a, auto b) { return sort_key(a) < sort_key(b); });
  return formatted("{}", fmt::join(qualifiers, "."));
}

std::string_view without_overload_suffixes(std::string_view name) {
  // An integer comes only after a vector, which tells it from the type that ends many a name.
  for (size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string_view::npos;) {
    const std::string_view rest = name.substr(dot + 1);
    if (rest.size() > 1 && one_of(rest[0], 'p', 'v') &&
        std::isdigit(static_cast<unsigned char>(rest[1])) != 0) {
      return name.substr(0, dot);
    }
  }
  return name;
}

// FNV-1a. std::hash need not agree between the program that builds the index and its reader.
uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

std::string replace_words(std::string_view text,
                          const std::function<std::string(std::string_view)>& replace) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string result;
  while (!text.empty()) {
    const size_t length = std::ranges::find_if_not(text, in_word) - text.begin();
    if (length == 0 || text.substr(length).starts_with(':')) {
      result += text.substr(0, length + 1);
      text.remove_prefix(length + 1);
    } else {
      result += replace(text.substr(0, length));
      text.remove_prefix(length);
    }
  }
  return result;
}

}  // namespace warpmat::catalog
