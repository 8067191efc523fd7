#include "catalog/expand/expand.h"

#include <algorithm>
#include <map>

#include "catalog/names.h"
#include "support/error.h"

namespace warpmat::catalog {
namespace {

/// Counts like an odometer, and returns false after the last choice.
bool next(Choice& choice, const AnyFamily& family) {
  for (size_t i = choice.size(); i-- > 0;) {
    if (++choice[i] < family.axes()[i].texts.size()) return true;
    choice[i] = 0;
  }
  return false;
}

uint8_t operand_index(const Row& row, std::string_view name) {
  const std::vector<Operand>& operands = row.details.operands;
  const auto found = std::ranges::find(operands, name, &Operand::name);
  if (found == operands.end()) fail({}, "{} has no operand '{}'", row.spelling.name, name);
  return found - operands.begin();
}

std::vector<uint8_t> operands_in(const Row& row, std::string_view syntax) {
  std::vector<uint8_t> indices;
  replace_words(syntax, [&](std::string_view word) {
    if (word != "0") indices.push_back(operand_index(row, word));
    return std::string();
  });
  return indices;
}

std::vector<Argument> arguments_of(const Row& row, const IntrinsicSpec& spec) {
  std::vector<Argument> arguments;
  for (const std::string& text : spec.arguments) {
    const std::vector<std::string_view> words = split(text, ' ');
    if (words.size() == 1) {
      arguments.push_back({.operand = operand_index(row, text)});
    } else {
      arguments.push_back(
          {.constant = std::stoi(std::string(words[1])),
           .constant_type = find_elem(formatted("b{}", words[0].substr(1))).value()});
    }
  }
  if (!arguments.empty()) return arguments;
  for (const uint8_t index : row.syntax_operands.at(spec.syntax)) {
    if (row.details.operands[index].access != Access::out) arguments.push_back({.operand = index});
  }
  return arguments;
}

/// Each element is held, and by as many places as every other.
bool covers_its_tile(const Operand& operand) {
  std::vector<int> holders(static_cast<size_t>(operand.blocks) * operand.rows * operand.cols);
  for (const Place& place : places(operand.layout)) {
    ++holders.at((place.block * operand.rows + place.row) * operand.cols + place.col);
  }
  return holders[0] > 0 && std::ranges::count(holders, holders[0]) == std::ssize(holders);
}

void check_layouts(const Row& row, std::vector<Layout>& checked) {
  for (const Operand& operand : row.details.operands) {
    if (operand.layout.empty()) continue;
    if (operand.layout.lanes() % row.details.behaviour.lanes != 0) {
      fail({}, "{}: the layout of {} has {} lanes", row.spelling.name, operand.name,
           operand.layout.lanes());
    }
    if (std::ranges::find(checked, operand.layout) != checked.end()) continue;
    if (!covers_its_tile(operand)) {
      fail({}, "{}: the layout of {} does not cover its tile", row.spelling.name, operand.name);
    }
    checked.push_back(operand.layout);
  }
}

/// What tells a row from the others on its chips. AMD leaves the wave size out of its mnemonics,
/// and for some the formats of the inputs too.
std::string identity(const Row& row) {
  std::string text = canonical_name(row.spelling.name);
  if (!text.starts_with("v_")) return text;
  for (const std::string_view input : {"a", "b"}) {
    text += name_of(row.details.operands[operand_index(row, input)].type);
  }
  return text + std::to_string(row.details.behaviour.lanes);
}

void check(const std::vector<Row>& rows) {
  std::map<std::string, uint64_t> chips_by_identity;
  std::vector<Layout> checked;
  for (const Row& row : rows) {
    const uint64_t chips = row.details.availability.chips;
    if (chips == 0) fail({}, "no chip has {}", row.spelling.name);
    uint64_t& taken = chips_by_identity[identity(row)];
    if ((taken & chips) != 0) fail({}, "{} is declared twice", row.spelling.name);
    taken |= chips;
    check_layouts(row, checked);
  }
}

Row row_of(const AnyFamily& family, size_t family_index, const Choice& choice) {
  Row row{.family = family.name(),
          .family_index = family_index,
          .choice = choice,
          .spelling = family.spelling(choice),
          .details = family.details(choice)};
  for (const std::string& syntax : row.details.syntaxes) {
    row.syntax_operands.push_back(operands_in(row, syntax));
  }
  for (const IntrinsicSpec& spec : family.intrinsics(choice)) {
    row.intrinsics.push_back({spec.name, spec.syntax, arguments_of(row, spec)});
  }
  return row;
}

}  // namespace

std::vector<Row> expand(const Families& families) {
  std::vector<Row> rows;
  for (size_t index = 0; index < families.all().size(); ++index) {
    const AnyFamily& family = *families.all()[index];
    Choice choice(family.axes().size());
    do {
      if (family.is_legal(choice)) rows.push_back(row_of(family, index, choice));
    } while (next(choice, family));
  }
  check(rows);
  return rows;
}

}  // namespace warpmat::catalog
