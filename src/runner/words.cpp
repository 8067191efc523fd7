#include "runner/words.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/files.h"
#include "warpmat/compile.h"

namespace warpmat::runner {

long whole_number(std::string_view text, std::string_view what) {
  long value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    refuse("{} takes whole numbers, not '{}'", what, text);
  }
  return value;
}

long product_size(std::string_view text, std::string_view what) {
  if (text == "?") return Parameter::dynamic;
  const long size = whole_number(text, what);
  if (size < 0) refuse("{} cannot be negative", what);
  return size;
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
  const size_t end = std::min(word.rfind(":box="), word.size());
  const std::string path(word.substr(0, end));
  if (lower_case(path).find(".npy:") != path.npos)
    refuse("a tensor map is FILE.npy:box=ROWSxCOLUMNS, and then such settings as :swizzle=BYTES");
  TensorMap map{files_[values_.size()].emplace(path, read_file(path)).array()};
  if (end == word.size()) return map.array;
  for (const std::string_view setting : split(word.substr(end), ':')) {
    const std::string_view value = setting.substr(setting.find('=') + 1);
    if (setting.starts_with("box=")) {
      map.box = whole_numbers(value, 'x', "box=");
    } else if (setting == "swizzle" || setting.starts_with("swizzle=")) {
      map.swizzle = whole_number(value, "swizzle=");
    } else {
      map.settings += formatted(":{}", setting);
    }
  }
  return map;
}

}  // namespace warpmat::runner
