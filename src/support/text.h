#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace warpmat {

std::string formatted_with(fmt::string_view format, fmt::format_args arguments);

/// fmt::format, compiled once instead of in every file that calls it.
template <class... Args>
std::string formatted(fmt::format_string<Args...> format, Args&&... arguments) {
  return formatted_with(format, fmt::make_format_args(arguments...));
}

std::string lower_case(std::string_view text);

/// The pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// "a, b or c", where `last` is "or".
std::string listed(std::span<const std::string> items, std::string_view last);

/// The insertions, deletions and replacements that turn one text into the other.
int edit_distance(std::string_view from, std::string_view to);

}  // namespace warpmat

/// Any type with a `name_of` prints as that name.
template <class T>
  requires requires(T value) { name_of(value); }
struct fmt::formatter<T> : fmt::formatter<std::string_view> {
  auto format(const T& value, format_context& out) const {
    return formatter<std::string_view>::format(name_of(value), out);
  }
};
