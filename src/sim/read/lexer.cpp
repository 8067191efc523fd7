#include "sim/read/lexer.h"

#include <algorithm>

#include "support/error.h"
#include "support/few.h"

namespace warpmat::sim {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool ends_line(char c) { return c == '\n' || c == '\r'; }
constexpr bool in_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

}  // namespace

Lexer::Lexer(const Source& source) : file_(source.name), text_(source.contents) {
  // NVRTC and the driver hand out PTX as a C string, and people save it with its end.
  while (text_.ends_with('\0')) text_.remove_suffix(1);
  scan();
}

Token Lexer::take() {
  const Token taken = next_;
  scan();
  return taken;
}

bool Lexer::take(std::string_view text) {
  if (next_.text != text) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!take(text)) expected(formatted("'{}'", text));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (next_.kind != kind) expected(what);
  return take();
}

void Lexer::skip_line(int line) {
  while (next_.kind != Token::Kind::end && next_.at.line == line) scan();
}

void Lexer::reject(Position at, std::string_view message) const {
  fail({file_, at.line, at.column}, "{}", message);
}

void Lexer::expected(std::string_view what) const {
  reject(next_.at, next_.kind == Token::Kind::end
                       ? formatted("expected {}, but the file ends here", what)
                       : formatted("expected {}, not '{:.60}'", what, next_.text));
}

void Lexer::advance_to(size_t end) {
  for (; cursor_ < end; ++cursor_) {
    if (at(cursor_) != '\n' && (at(cursor_) != '\r' || at(cursor_ + 1) == '\n')) continue;
    ++line_;
    line_start_ = cursor_ + 1;
  }
}

void Lexer::skip_blanks() {
  for (;;) {
    const char c = at(cursor_);
    if (one_of(c, ' ', '\t', '\r', '\n', '\f', '\v')) {
      advance_to(cursor_ + 1);
    } else if (c == '/' && at(cursor_ + 1) == '/') {
      while (cursor_ < text_.size() && !ends_line(text_[cursor_])) ++cursor_;
    } else if (c == '/' && at(cursor_ + 1) == '*') {
      const size_t close = text_.find("*/", cursor_ + 2);
      if (close == std::string_view::npos) reject(position(), "this comment is never closed");
      advance_to(close + 2);
    } else {
      return;
    }
  }
}

size_t Lexer::end_of_word(bool with_dots) const {
  for (size_t end = cursor_ + 1;; ++end) {
    const bool is_inner_dot = with_dots && at(end) == '.' && in_word(at(end + 1));
    if (at(end) == ':' && at(end + 1) == ':') {
      ++end;
    } else if (!in_word(at(end)) && !is_inner_dot) {
      return end;
    }
  }
}

size_t Lexer::end_of_number() const {
  const bool is_hex = one_of(at(cursor_ + 1), 'x', 'X', 'f', 'F', 'd', 'D');
  size_t end = cursor_ + 1;
  while (in_word(at(end)) || at(end) == '.' ||
         (!is_hex && one_of(at(end), '+', '-') && one_of(at(end - 1), 'e', 'E'))) {
    ++end;
  }
  return end;
}

size_t Lexer::end_of_string() const {
  for (size_t end = cursor_ + 1; end < text_.size() && !ends_line(text_[end]); ++end) {
    if (text_[end] == '"') return end + 1;
    if (text_[end] == '\\') ++end;
  }
  reject(position(), "this string is never closed");
}

void Lexer::scan() {
  using enum Token::Kind;
  skip_blanks();
  const char c = at(cursor_), second = at(cursor_ + 1);
  const auto found = [&](Token::Kind kind, size_t stop) {
    next_ = {kind, text_.substr(cursor_, stop - cursor_), position()};
    cursor_ = stop;
  };
  if (cursor_ == text_.size()) return found(end, cursor_);
  if (is_digit(c) || (c == '.' && is_digit(second))) return found(number, end_of_number());
  if (in_word(c) || (c == '%' && in_word(second))) return found(word, end_of_word(true));
  if (c == '.' && in_word(second)) return found(directive, end_of_word(false));
  if (c == '"') return found(string, end_of_string());
  if (c < '!' || c > '~') {
    reject(position(), formatted("the byte {:#04x} is not PTX", static_cast<uint8_t>(c)));
  }
  found(punctuation, cursor_ + (one_of(c, '<', '>') && second == c ? 2 : 1));
}

}  // namespace warpmat::sim
