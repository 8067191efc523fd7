#include "generate/header.h"

#include <algorithm>
#include <cctype>

#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

/// "x / below % count * scale", without the steps that change nothing.
std::string term(std::string_view x, int below, int count, int scale) {
  return formatted("{}{} % {}{}", x, below > 1 ? formatted(" / {}", below) : "", count,
                   scale > 1 ? formatted(" * {}", scale) : "");
}

std::string sum(const std::vector<std::string>& terms) {
  return terms.empty() ? "0" : formatted("{}", fmt::join(terms, " + "));
}

/// The position along `dim` in terms of `lane` and `slot`.
std::string position(const Layout& layout, Dim dim) {
  std::vector<std::string> terms;
  for (const auto& [name, digits] : {std::pair{"lane", &layout.lane}, {"slot", &layout.slot}}) {
    for (int below = 1; const Digit& digit : *digits) {
      if (digit.dim == dim) terms.push_back(term(name, below, digit.count, digit.step));
      below *= digit.count;
    }
  }
  return sum(terms);
}

/// The number that has these digits, in terms of `row`, `col`, `block` and `selector`.
std::string number(const Digits& digits) {
  std::vector<std::string> terms;
  for (int weight = 1; const Digit& digit : digits) {
    if (!one_of(digit.dim, Dim::copy, Dim::unused)) {
      terms.push_back(term(word_for(digit.dim), digit.step, digit.count, weight));
    }
    weight *= digit.count;
  }
  return sum(terms);
}

/// What follows the name in its struct.
std::string layout_struct(const Layout& layout) {
  if (!layout.specified) return "{};  // unspecified\n";
  std::string text = formatted(
      "{{\n  static constexpr int lanes = {}, slots = {}, slot_bits = {}, "
      "first_bit = {}, "
      "cols_per_slot = {};\n",
      layout.lanes(), layout.slots(), layout.slot_bits, layout.first_bit, layout.cols_per_slot);
  for (const Dim dim : {Dim::row, Dim::col, Dim::block, Dim::selector}) {
    text += formatted("  WARPMAT_LAYOUT int {}(WARPMAT_PLACE) {{ return {}; }}\n", word_for(dim),
                      position(layout, dim));
  }
  return text + formatted(
                    "  WARPMAT_LAYOUT bool is_used(WARPMAT_PLACE) {{ return {} == 0; }}\n"
                    "  WARPMAT_LAYOUT int lane_of(WARPMAT_ELEMENT) {{ return {}; }}\n"
                    "  WARPMAT_LAYOUT int slot_of(WARPMAT_ELEMENT) {{ return {}; }}\n}};\n",
                    position(layout, Dim::unused), number(layout.lane), number(layout.slot));
}

constexpr std::string_view macros = R"(
#define WARPMAT_WRAPPER __attribute__((device, always_inline)) static inline
#define WARPMAT_LAYOUT __attribute__((host, device)) static constexpr
#define WARPMAT_PLACE [[maybe_unused]] int lane, [[maybe_unused]] int slot
#define WARPMAT_ELEMENT                                                                   \
  [[maybe_unused]] int row, [[maybe_unused]] int col, [[maybe_unused]] int block = 0, \
      [[maybe_unused]] int selector = 0
)";

}  // namespace

std::string HeaderWriter::define(std::string_view stem, const std::string& definition) {
  const std::string name = formatted("{}_{:016x}", stem, std::hash<std::string>()(definition));
  if (names_.insert(name).second)
    details_ += once(name, formatted("struct {} {}", name, definition));
  return name;
}

std::string HeaderWriter::fragment_type(const Operand& operand, const std::string& storage) {
  const std::string definition = formatted(
      ": {} {{\n  static constexpr int rows = {}, cols = {}, blocks = {};\n  {};  // {}\n}};\n",
      define("Layout", layout_struct(operand.layout)), operand.rows, operand.cols, operand.blocks,
      storage, operand.type);
  return "detail::" + define("Fragment", definition);
}

std::string HeaderWriter::alias(const Operand& operand) {
  return joined(split(operand.name, '_'), "", [](std::string_view word) {
    return static_cast<char>(std::toupper(word[0])) + std::string(word.substr(1));
  });
}

std::string HeaderWriter::instruction(const Form& form, const std::string& members) {
  const auto [m, n, k, blocks] = form.shape;
  return formatted(
      "\n// {}\n// On {}.\nstruct {} {{\n  static constexpr int m = {}, n = {}, k = {}, blocks = "
      "{}, lanes = {};\n{}}};\n",
      form.name, chips_in_words(*form.availability), identifier(form), m, n, k, blocks, form.lanes,
      members);
}

std::string HeaderWriter::function(std::string_view name,
                                   const std::vector<const Operand*>& operands,
                                   const std::vector<std::string>& parameters,
                                   const std::string& body) {
  std::vector<std::string> constants;
  std::string checks;
  for (const Operand* operand : operands) {
    if (operand->kind != OperandKind::immediate) continue;
    // One that only some chips have gets no default, which would make it part of every call.
    const bool has_default = !operand->legal.empty() && operand->availability == nullptr;
    constants.push_back(formatted("int {}{}", operand->name,
                                  has_default ? formatted(" = {}", operand->legal[0]) : ""));
    if (operand->legal.empty()) continue;
    checks += formatted("    static_assert({});\n", joined(operand->legal, " || ", [&](int value) {
                          return formatted("{} == {}", operand->name, value);
                        }));
  }
  return formatted(
      "{}  WARPMAT_WRAPPER void {}({}) {{\n{}    {}\n  }}\n",
      constants.empty() ? "" : formatted("  template <{}>\n", fmt::join(constants, ", ")), name,
      fmt::join(parameters, ", "), checks, body);
}

std::string HeaderWriter::finish(std::string_view preamble, const std::string& instructions) const {
  return formatted(
      "// Matrix instructions and their layouts, written by `warpmat generate {0}`. Needs C++17.\n"
      "#pragma once\n{1}\nnamespace warpmat::{0} {{\n{2}\nnamespace detail {{\n{3}"
      "}}  // namespace detail\n{4}\n}}  // namespace warpmat::{0}\n",
      language_, macros, once("common", preamble), details_, instructions);
}

std::string HeaderWriter::once(std::string_view name, std::string_view text) const {
  return formatted("#ifndef WARPMAT_{0}_{1}\n#define WARPMAT_{0}_{1}\n{2}#endif\n", language_, name,
                   text);
}

}  // namespace warpmat::generate
