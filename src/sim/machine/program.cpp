#include "sim/machine/program.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace warpmat::sim {

Location Program::locate(uint32_t site) const {
  const Statement& statement = *sites[site].statement;
  const auto file = module->origin_files.find(statement.origin_file);
  if (file == module->origin_files.end() || statement.origin.line <= 0) {
    return module->locate(statement.at);
  }
  return {file->second, statement.origin.line, statement.origin.column};
}

Note Program::quote(uint32_t site, std::string_view preface) const {
  constexpr size_t longest = 160;
  const Statement& statement = *sites[site].statement;
  std::string text(statement.text);
  std::ranges::replace_if(text, [](unsigned char c) { return std::isgraph(c) == 0; }, ' ');
  text = formatted("{}", fmt::join(split(text, ' '), " "));
  if (text.size() > longest) text = text.substr(0, longest) + " ...";
  return {module->locate(statement.at), formatted("{} `{}`", preface, text)};
}

}  // namespace warpmat::sim
