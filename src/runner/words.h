#pragma once

#include <optional>
#include <string_view>

#include "runner/npy.h"

// A launch as a command line spells it.
namespace warpmat::runner {

/// `what` names the option, for a refusal.
long whole_number(std::string_view text, std::string_view what);
/// A whole number, or "?" for one that comes at run time.
long product_size(std::string_view text, std::string_view what);
std::vector<long> whole_numbers(std::string_view text, char separator, std::string_view what);

/// Arguments, with the files that hold their arrays. A word is a number, `a.npy`, a tensor map
/// `a.npy:box=64x32:swizzle=64`, or a field such as `@16=a.npy`.
class ArgumentFiles {
 public:
  explicit ArgumentFiles(std::span<const std::string> words);
  ArgumentFiles(const ArgumentFiles&) = delete;
  ArgumentFiles& operator=(const ArgumentFiles&) = delete;

  std::span<const Argument> values() const { return values_; }
  /// One for each argument, empty for a number. They change as the kernel runs.
  std::span<const std::optional<NpyFile>> files() const { return files_; }

 private:
  Argument read(std::string_view word);
  std::variant<Array, TensorMap> read_array(std::string_view word);

  std::vector<std::optional<NpyFile>> files_;
  std::vector<Argument> values_;
};

}  // namespace warpmat::runner
