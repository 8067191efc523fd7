#include <algorithm>

#include "command.h"
#include "support/files.h"
#include "support/text.h"
#include "target/chip.h"

namespace warpmat::tools {
namespace {

struct Request {
  std::string shell;
};

std::vector<OptionWords> words_of(const Subcommand& subcommand) {
  std::vector<OptionWords> options = options_of(subcommand);
  for (OptionWords& option : options) {
    if (std::ranges::count(option.names, "--target") == 0) continue;
    for (const Chip chip : all_chips) option.choices.emplace_back(name_of(chip));
  }
  return options;
}

std::string for_bash() {
  std::string commands, values, words;
  for (const Subcommand& subcommand : subcommands()) {
    commands += formatted("{} ", subcommand.name);
    std::string names, choices;
    for (const OptionWords& option : words_of(subcommand)) {
      if (option.names.empty()) choices += formatted("{}", fmt::join(option.choices, " "));
      for (const std::string& name : option.names) {
        names += name + ' ';
        if (!option.choices.empty()) {
          values += formatted("    {}:{}:*) words='{}' ;;\n", subcommand.name, name,
                              fmt::join(option.choices, " "));
        }
      }
    }
    words += formatted("    {}:*:-*) words='{}' ;;\n", subcommand.name, names);
    if (!choices.empty())
      words += formatted("    {0}:{0}:*) words='{1}' ;;\n", subcommand.name, choices);
  }
  return formatted(R"(_warpmat() {{
  local words= typed=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}}:$typed in
{}{}  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _warpmat warpmat
)",
                   values, words, commands);
}

std::string for_fish() {
  std::string text;
  for (const Subcommand& subcommand : subcommands()) {
    text += formatted("complete -c warpmat -n __fish_use_subcommand -f -a {}\n", subcommand.name);
    for (const auto& [names, choices] : words_of(subcommand)) {
      if (names.empty() && choices.empty()) continue;
      text += formatted("complete -c warpmat -n '__fish_seen_subcommand_from {}'", subcommand.name);
      for (const std::string& name : names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      text += choices.empty() ? "\n" : formatted(" -x -a '{}'\n", fmt::join(choices, " "));
    }
  }
  return text;
}

void write_completion(const Request& request) {
  const std::string_view lead =
      request.shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "";
  write_file("-", request.shell == "fish" ? for_fish() : formatted("{}{}", lead, for_bash()));
}

}  // namespace

void declare_completion(Command command) {
  command.summary("Write the script with which a shell completes these commands");
  Request& request = command.runs(write_completion);
  command.choice("SHELL", request.shell, {"bash", "zsh", "fish"}, "The shell");
  command.examples({"source <(warpmat completion bash)", "warpmat completion fish | source"});
}

}  // namespace warpmat::tools
