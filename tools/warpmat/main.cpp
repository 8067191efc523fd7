#include <algorithm>
#include <csignal>
#include <cstdio>
#include <string_view>

#include <CLI/CLI.hpp>

#include "command.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {

void Command::summary(const std::string& text) { app_.description(text); }

void Command::required(const std::string& names, std::string& value, const std::string& help) {
  app_.add_option(names, value, help)->required();
}

void Command::option(const std::string& names, std::string& value, const std::string& help) {
  app_.add_option(names, value, help);
}

void Command::option(const std::string& names, long& value, const std::string& help) {
  app_.add_option(names, value, help);
}

void Command::option(const std::string& names, std::vector<std::string>& values,
                     const std::string& help) {
  CLI::Option* added = app_.add_option(names, values, help);
  if (!added->get_positional()) added->allow_extra_args(false);
}

void Command::choice(const std::string& names, std::string& value,
                     const std::vector<std::string>& choices, const std::string& help) {
  CLI::Option* added = app_.add_option(names, value, help);
  added->transform(CLI::IsMember(choices, CLI::ignore_case))->required(added->get_positional());
}

void Command::flag(const std::string& names, bool& value, const std::string& help) {
  app_.add_flag(names, value, help);
}

void Command::examples(const std::vector<std::string>& lines) {
  app_.footer(formatted("Examples:\n  {}", fmt::join(lines, "\n  ")));
}

void Command::when_parsed(std::function<void()> job) { app_.callback(std::move(job)); }

std::vector<OptionWords> options_of(const Subcommand& subcommand) {
  CLI::App app;
  subcommand.declare(Command(app));
  std::vector<OptionWords> all;
  for (const CLI::Option* option : app.get_options()) {
    OptionWords& words = all.emplace_back();
    for (const std::string& name : option->get_snames()) words.names.push_back('-' + name);
    for (const std::string& name : option->get_lnames()) words.names.push_back("--" + name);
    // CLI11 tells the choices only as "TEXT:{a,b}".
    const std::string type = option->get_type_name();
    if (const size_t open = type.find('{'); open != std::string::npos) {
      const std::string inside = type.substr(open + 1, type.find('}') - open - 1);
      for (const std::string_view choice : split(inside, ',')) words.choices.emplace_back(choice);
    }
  }
  return all;
}

namespace {

/// The words as CLI11 takes them, last first. A blank keeps it from taking a number for an option.
std::vector<std::string> words_to_parse(std::span<char*> words) {
  std::vector<std::string> reversed(words.rbegin(), words.rend());
  for (std::string& word : reversed) {
    if (word.starts_with("-.") || lower_case(word).starts_with("-inf")) word.insert(0, " ");
  }
  return reversed;
}

int run(int argc, char** argv) {
  CLI::App app("A compiler, catalogue and simulator for the matrix units of GPUs.", "warpmat");
  app.set_version_flag("--version", "warpmat " WARPMAT_VERSION);
  app.require_subcommand(1);
  const std::string_view first = argc > 1 ? argv[1] : "";
  const bool names_none = first.empty() || first.starts_with('-');
  if (!names_none && std::ranges::count(subcommands(), first, &Subcommand::name) == 0) {
    refuse("unknown command '{}'; `warpmat --help` lists the commands", first);
  }
  for (const auto& [name, declare] : subcommands()) {
    if (names_none || name == first) declare(Command(*app.add_subcommand(std::string(name))));
  }

  try {
    app.parse(words_to_parse({argv + 1, argv + argc}));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    write_file("-", text.str());
  } catch (const CLI::ParseError& error) {
    refuse("{}; `warpmat {}--help` says what it takes", error.what(),
           names_none ? "" : formatted("{} ", first));
  }
  return 0;
}

}  // namespace
}  // namespace warpmat::tools

int main(int argc, char** argv) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);  // the write says so
  auto result = warpmat::attempt([&] { return warpmat::tools::run(argc, argv); });
  if (result) return *result;
  std::fputs(result.error().text().c_str(), stderr);
  return warpmat::status_of(result.error());
}
