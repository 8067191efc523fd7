#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace warpmat::tools {

/// A subcommand's options. It keeps CLI11, which takes long to compile, to one file.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  void summary(const std::string& text);

  /// `names` is "-t,--target" for an option, or "FILE" for a positional argument.
  void required(const std::string& names, std::string& value, const std::string& help);
  void option(const std::string& names, std::string& value, const std::string& help);
  void option(const std::string& names, long& value, const std::string& help);
  /// An option that may be repeated, or the remaining positional arguments.
  void option(const std::string& names, std::vector<std::string>& values, const std::string& help);
  void choice(const std::string& names, std::string& value, const std::vector<std::string>& choices,
              const std::string& help);
  void flag(const std::string& names, bool& value, const std::string& help);
  void examples(const std::vector<std::string>& lines);

  /// The values that the options fill, and the job to do with them. It reports failure by `Error`.
  template <class Options>
  Options& runs(void (*job)(const Options&)) {
    auto options = std::make_shared<Options>();
    when_parsed([options, job] { job(*options); });
    return *options;
  }

 private:
  void when_parsed(std::function<void()> job);

  CLI::App& app_;
};

struct Subcommand {
  std::string_view name;
  void (*declare)(Command);
};

std::span<const Subcommand> subcommands();

struct OptionWords {
  std::vector<std::string> names;  ///< with their dashes; none for a positional argument
  std::vector<std::string> choices;
};

std::vector<OptionWords> options_of(const Subcommand& subcommand);

}  // namespace warpmat::tools
