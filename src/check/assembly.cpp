#include "check/assembly.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

namespace warpmat::check {
namespace {

using llvm::StringRef;

/// Drops what can come before an instruction.
StringRef skip_to_instruction(StringRef text, bool is_ptx) {
  while (true) {
    text = text.ltrim(" \t\r\n{}");
    const StringRef word = text.take_until([](char c) { return llvm::isSpace(c) || c == ';'; });
    if (text.starts_with("//") || (!is_ptx && text.starts_with(";"))) {
      text = text.split('\n').second;
    } else if (text.starts_with("/*")) {
      text = text.split("*/").second;
    } else if (word.ends_with(":")) {
      text = text.drop_front(word.size());
    } else {
      return text;
    }
  }
}

std::vector<std::string_view> operands_in(StringRef text) {
  std::vector<std::string_view> operands;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size() && !text.empty(); ++i) {
    if (i == text.size() || (text[i] == ',' && depth == 0)) {
      operands.emplace_back(text.slice(start, i).trim());
      start = i + 1;
    } else {
      depth += StringRef("{[(").contains(text[i]) - StringRef("}])").contains(text[i]);
    }
  }
  return operands;
}

}  // namespace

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
