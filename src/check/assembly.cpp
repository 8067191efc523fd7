#include "check/assembly.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

namespace warpmat::check {
namespace {

using llvm::StringRef;

/// The length of the comment that starts `text`, or 0.
size_t comment_in(StringRef text) {
  if (!text.starts_with("//") && !text.starts_with("/*")) return 0;
  return text.size() - text.drop_front(2).split(text[1] == '/' ? "\n" : "*/").second.size();
}

/// Drops what can come before an instruction.
StringRef skip_to_instruction(StringRef text, bool is_ptx) {
  while (true) {
    text = text.ltrim(" \t\r\n{}");
    const StringRef word = text.take_until([](char c) { return llvm::isSpace(c) || c == ';'; });
    if (!is_ptx && text.starts_with(";")) {
      text = text.split('\n').second;
    } else if (const size_t comment = comment_in(text)) {
      text = text.drop_front(comment);
    } else if (word.ends_with(":")) {
      text = text.drop_front(word.size());
    } else {
      return text;
    }
  }
}

}  // namespace

std::vector<std::string_view> operands_in(std::string_view list) {
  const StringRef text = list;
  std::vector<std::string_view> operands;
  int depth = 0;
  size_t start = StringRef::npos, end = 0;  // of what is neither space nor comment
  for (size_t i = 0; i <= text.size() && !text.empty(); ++i) {
    if (i == text.size() || (text[i] == ',' && depth == 0)) {
      operands.emplace_back(text.slice(std::exchange(start, StringRef::npos), end));
    } else if (const size_t comment = comment_in(text.substr(i))) {
      i += comment - 1;
    } else if (!llvm::isSpace(text[i])) {
      depth += StringRef("{[(").contains(text[i]) - StringRef("}])").contains(text[i]);
      start = std::min(start, i);
      end = i + 1;
    }
  }
  return operands;
}

std::vector<Statement> statements_in(std::string_view assembly, bool is_ptx) {
  std::vector<Statement> statements;
  for (StringRef rest = skip_to_instruction(assembly, is_ptx); !rest.empty();
       rest = skip_to_instruction(rest, is_ptx)) {
    StringRef line;
    std::tie(line, rest) = rest.split(is_ptx ? ';' : '\n');
    const auto take_word = [&] {
      const StringRef word =
          line.take_until([](char c) { return llvm::isSpace(c) || c == '{' || c == '['; });
      line = line.drop_front(word.size()).trim();
      return word;
    };
    Statement statement;
    if (line.consume_front("@")) statement.guard = take_word();
    statement.opcode = take_word();
    statement.operands = operands_in(line);
    if (!statement.opcode.empty() && !statement.opcode.starts_with('.')) {
      statements.push_back(std::move(statement));
    }
  }
  return statements;
}

std::vector<unsigned> references_in(std::string_view text) {
  std::vector<unsigned> numbers;
  for (StringRef rest = StringRef(text).split('$').second; !rest.empty();
       rest = rest.split('$').second) {
    if (rest.consume_front("$")) continue;
    rest.consume_front("{");
    if (unsigned number = 0; !rest.consumeInteger(10, number)) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace warpmat::check
