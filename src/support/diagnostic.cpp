#include "warpmat/diagnostic.h"

#include "support/text.h"

namespace warpmat {
namespace {

std::string prefix(const Location& where) {
  if (where.file.empty()) return "";
  if (where.line == 0) return formatted("{}: ", where.file);
  if (where.column == 0) return formatted("{}:{}: ", where.file, where.line);
  return formatted("{}:{}:{}: ", where.file, where.line, where.column);
}

}  // namespace

std::string Diagnostic::text(std::string_view severity) const {
  std::string lines = formatted("{}{}: {}\n", prefix(where), severity, message);
  for (const Note& note : notes)
    lines += formatted("{}note: {}\n", prefix(note.where), note.message);
  return lines;
}

}  // namespace warpmat
