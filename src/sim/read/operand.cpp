#include <bit>
#include <charconv>

#include "sim/read/lexer.h"
#include "support/few.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using Kind = Operand::Kind;

constexpr int deepest_nesting = 64;

/// How tightly a binary operator binds; 0 if the token is none.
int precedence(std::string_view token) {
  if (one_of(token, "*", "/", "%")) return 6;
  if (one_of(token, "+", "-")) return 5;
  if (one_of(token, "<<", ">>")) return 4;
  return token == "&" ? 3 : token == "^" ? 2 : token == "|" ? 1 : 0;
}

class OperandReader {
 public:
  explicit OperandReader(Lexer& lexer) : lexer_(lexer) {}

  Operand expression(int depth, int weakest = 1) {
    Operand left = unary(depth);
    while (precedence(lexer_.peek().text) >= weakest) {
      const Token operation = lexer_.take();
      Operand right = expression(depth + 1, precedence(operation.text) + 1);
      left = combine(operation, std::move(left), std::move(right));
    }
    return left;
  }

 private:
  Operand combine(const Token& operation, Operand left, Operand right) const {
    const char sign = operation.text[0];
    if (sign == '|' && left.kind == Kind::name && right.kind == Kind::name) {
      return {.kind = Kind::pair, .items = {left, right}, .at = left.at};
    }
    if (sign == '+' && left.kind == Kind::integer) std::swap(left, right);
    const bool is_offset = left.kind == Kind::name && one_of(sign, '+', '-');
    if (right.kind != Kind::integer || (left.kind != Kind::integer && !is_offset)) {
      lexer_.reject(operation.at, formatted("'{}' needs integer constants", operation.text));
    }
    uint64_t& a = left.number;
    const uint64_t b = right.number;
    if (one_of(sign, '/', '%') && b == 0) lexer_.reject(operation.at, "division by zero");
    const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
    switch (sign) {
      case '+': a += b; break;
      case '-': a -= b; break;
      case '*': a *= b; break;
      case '/': a = signed_b == -1 ? -a : signed_a / signed_b; break;
      case '%': a %= b; break;
      case '<': a <<= b % 64; break;
      case '>': a = signed_a >> b % 64; break;
      case '&': a &= b; break;
      case '^': a ^= b; break;
      default: a |= b; break;
    }
    return left;
  }

  Operand unary(int depth) {
    const Token token = lexer_.peek();
    if (depth > deepest_nesting) lexer_.reject(token.at, "this operand is nested too deeply");
    if (!one_of(token.text, "-", "+", "!", "~")) return primary(depth);
    lexer_.take();
    Operand value = unary(depth + 1);
    const char sign = token.text[0];
    if (value.kind == Kind::integer) {
      const uint64_t n = value.number;
      value.number = sign == '-' ? -n : sign == '~' ? ~n : sign == '!' ? uint64_t{n == 0} : n;
    } else if (value.kind == Kind::name && sign == '!') {
      value.negated = !value.negated;
    } else if (value.kind == Kind::name && sign == '-') {
      value.has_minus = !value.has_minus;
    } else if (one_of(value.kind, Kind::f32, Kind::f64) && one_of(sign, '-', '+')) {
      value.number ^= uint64_t{sign == '-'} << (value.kind == Kind::f32 ? 31 : 63);
    } else {
      lexer_.reject(token.at, formatted("'{}' needs a constant", sign));
    }
    return value;
  }

  Operand primary(int depth) {
    const Token token = lexer_.peek();
    if (lexer_.take("{")) return items(Kind::list, token.at, "}", depth);
    if (lexer_.take("[")) return items(Kind::address, token.at, "]", depth);
    if (lexer_.take("(")) {
      Operand list = items(Kind::list, token.at, ")", depth);
      Operand inner = std::move(list.items.size() == 1 ? list.items[0] : list);
      inner.in_parentheses = true;
      return inner;
    }
    if (token.kind == Token::Kind::number) {
      Operand value = number(lexer_.take());
      if (lexer_.peek().text != "(") return value;
      Operand masked = unary(depth + 1);
      masked.byte_shift = std::countr_zero(value.number) % 64;
      return masked;
    }
    lexer_.expect(Token::Kind::word, "an operand");
    if (token.text == "generic" && lexer_.peek().text == "(") {
      Operand converted = unary(depth + 1);
      converted.generic = true;
      return converted;
    }
    return {.kind = Kind::name, .name = token.text, .at = token.at};
  }

  Operand items(Kind kind, Position at, std::string_view close, int depth) {
    Operand list{.kind = kind, .at = at};
    if (kind == Kind::list && lexer_.take(close)) return list;
    do {
      list.items.push_back(expression(depth + 1));
    } while (lexer_.take(","));
    lexer_.expect(close);
    return list;
  }

  Operand number(const Token& token) const {
    std::string_view text = token.text;
    const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '0';
    const auto convert = [&](auto value, auto format) {
      const char* const end = std::to_address(text.end());
      const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, format);
      if (error != std::errc() || stop != end) {
        lexer_.reject(token.at, formatted("'{:.60}' is not a number of 64 bits", token.text));
      }
      return std::bit_cast<uint64_t>(value);
    };
    const bool has_prefix = one_of(prefix, 'x', 'b', 'f', 'd');
    if (!has_prefix && text.find_first_of(".eE") != std::string_view::npos) {
      return {
          .kind = Kind::f64, .number = convert(0.0, std::chars_format::general), .at = token.at};
    }
    if (has_prefix) text.remove_prefix(2);
    if (text.ends_with('U')) text.remove_suffix(1);
    const int base = prefix == 'b' ? 2 : has_prefix ? 16 : text.starts_with('0') ? 8 : 10;
    const Kind kind = prefix == 'f' ? Kind::f32 : prefix == 'd' ? Kind::f64 : Kind::integer;
    return {.kind = kind, .number = convert(uint64_t{0}, base), .at = token.at};
  }

  Lexer& lexer_;
};

}  // namespace

Operand read_operand(Lexer& lexer) { return OperandReader(lexer).expression(0); }

uint64_t read_integer(Lexer& lexer) {
  if (lexer.peek().kind != Token::Kind::number) lexer.expected("an integer");
  const Operand value = read_operand(lexer);
  if (value.kind != Kind::integer) lexer.reject(value.at, "expected an integer");
  return value.number;
}

}  // namespace warpmat::sim
