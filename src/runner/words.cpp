#include "runner/words.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "support/error.h"
#include "support/files.h"

namespace warpmat::runner {
namespace {

/// Removes `key` and what follows from the end of `word`, and returns what followed.
std::optional<std::string_view> take_suffix(std::string_view& word, std::string_view key) {
  const size_t at = word.rfind(key);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(word, word.substr(0, at)).substr(at + key.size());
}

}  // namespace

long whole_number(std::string_view text, std::string_view what) {
  long value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    refuse("{} takes whole numbers, not '{}'", what, text);
  }
  return value;
}

std::vector<long> whole_numbers(std::string_view text, char separator, std::string_view what) {
  std::vector<long> values;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    values.push_back(whole_number(text.substr(start, end - start), what));
    start = end + 1;
  }
  return values;
}

ArgumentFiles::ArgumentFiles(std::span<const std::string> words) : files_(words.size()) {
  for (const std::string& word : words) values_.push_back(read(word));
}

Argument ArgumentFiles::read(std::string_view word) {
  if (word.starts_with(' ')) word.remove_prefix(1);
  if (const size_t equals = word.find('='); word.starts_with('@') && equals != word.npos) {
    return Field{whole_number(word.substr(1, equals - 1), "@OFFSET="),
                 read_array(word.substr(equals + 1))};
  }
  const bool is_file = lower_case(word).ends_with(".npy") || word.find_first_of("/:") != word.npos;
  if (!is_file) return std::string(word);
  return std::visit([](const auto& value) { return Argument(value); }, read_array(word));
}

std::variant<Array, TensorMap> ArgumentFiles::read_array(std::string_view word) {
  const std::optional swizzle = take_suffix(word, ":swizzle="), box = take_suffix(word, ":box=");
  if (swizzle && !box) refuse("a tensor map is FILE.npy:box=ROWSxCOLUMNS[:swizzle=BYTES]");
  const std::string path(word);
  Array array = files_[values_.size()].emplace(path, read_file(path)).array();
  if (!box) return array;
  return TensorMap{std::move(array), whole_numbers(*box, 'x', "box="),
                   whole_number(swizzle.value_or("0"), "swizzle=")};
}

}  // namespace warpmat::runner
