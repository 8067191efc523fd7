#pragma once

#include <string_view>

#include "sim/read/module.h"

namespace warpmat::sim {

struct Token {
  enum class Kind : uint8_t { end, word, directive, number, string, punctuation };

  Kind kind = Kind::end;
  std::string_view text;
  Position at;
};

/// The tokens of PTX, one ahead. A word includes its qualifiers: "ld.shared::cta.u32", "%tid.x".
class Lexer {
 public:
  explicit Lexer(const Source& source);

  const Token& peek() const { return next_; }
  Token take();
  /// Takes the next token if it is `text`.
  bool take(std::string_view text);
  void expect(std::string_view text);
  Token expect(Token::Kind kind, std::string_view what);
  void skip_line(int line);

  [[noreturn]] void reject(Position at, std::string_view message) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  char at(size_t index) const { return index < text_.size() ? text_[index] : '\0'; }
  Position position() const { return {line_, static_cast<int>(cursor_ - line_start_ + 1)}; }
  void advance_to(size_t end);
  void skip_blanks();
  size_t end_of_word(bool with_dots) const;
  size_t end_of_number() const;
  size_t end_of_string() const;
  void scan();

  const std::string& file_;
  std::string_view text_;
  size_t cursor_ = 0, line_start_ = 0;
  int line_ = 1;
  Token next_;
};

/// Reads an operand or an initial value, with its constant expressions worked out.
Operand read_operand(Lexer& lexer);

uint64_t read_integer(Lexer& lexer);

}  // namespace warpmat::sim
