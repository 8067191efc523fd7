#include "sim/matrix/operands.h"

#include <algorithm>
#include <numeric>

#include "catalog/catalog.h"
#include "support/error.h"

namespace warpmat::sim {
namespace {

using catalog::Form;
using catalog::OperandKind;
using Written = std::map<std::string_view, const Operand*>;

/// Matches the written operands to one of the form's syntaxes.
std::optional<Written> match(const Statement& statement, const Form& form,
                             const catalog::Syntax& syntax) {
  // Braces round anything but a fragment only group operands: {byte_a, thread_a}.
  std::vector<const Operand*> rest;
  for (size_t i = statement.operands.size(); i-- > 0;) rest.push_back(&statement.operands[i]);
  Written written;
  for (const uint8_t index : syntax.operands) {
    const catalog::Operand& wanted = form.operands[index];
    if (rest.empty()) return std::nullopt;
    const Operand* next = rest.back();
    rest.pop_back();
    const bool is_list = next->kind == Operand::Kind::list;
    if (is_list && wanted.kind == OperandKind::value && next->items.size() == 2) {
      rest.push_back(&next->items.back());
      next = &next->items.front();
    } else if (is_list && wanted.kind != OperandKind::fragment && !wanted.in_braces) {
      return std::nullopt;
    }
    const bool wants_brackets =
        one_of(wanted.kind, OperandKind::address, OperandKind::tensor_address);
    if (wants_brackets != (next->kind == Operand::Kind::address)) return std::nullopt;
    if (wanted.in_braces && wanted.ptx_registers() > 1 && !is_list) return std::nullopt;
    written[wanted.name] = next;
  }
  return rest.empty() ? std::optional(written) : std::nullopt;
}

std::optional<Written> match(const Statement& statement, const Form& form) {
  if (form.vendor() == Vendor::amd) {  // written with every operand, in the catalogue's order
    std::vector<uint8_t> all(form.operands.size());
    std::iota(all.begin(), all.end(), 0);
    return match(statement, form, {.operands = all});
  }
  for (const catalog::Syntax& syntax : form.syntaxes) {
    if (std::optional written = match(statement, form, syntax)) return written;
  }
  return std::nullopt;
}

const Form& form_of(Instruction& in) {
  const std::string_view opcode = in.statement.opcode;
  const std::vector<const Form*>& named = in.build.shared(std::string(opcode), [&] {
    Result<std::vector<const Form*>> forms =
        attempt([&] { return catalog::look_up(opcode, in.ptx_target); });
    if (forms) return *forms;
    Diagnostic reason = forms.error();
    reason.where = in.build.program.module->locate(in.statement.at);
    reason.blame = Diagnostic::Blame::input;
    throw Error(std::move(reason));
  });
  // Rows that share a name differ in the constants that give their formats.
  const auto has_these_constants = [&](const Form* form) {
    return std::ranges::equal(
        form->operands, in.statement.operands, [](const auto& wanted, const Operand& given) {
          return wanted.legal.size() != 1 || wanted.legal[0] == static_cast<int>(given.number);
        });
  };
  const auto found = std::ranges::find_if(named, has_these_constants);
  return found == named.end() ? *named.front() : **found;
}

}  // namespace

MatrixInstruction::MatrixInstruction(Instruction& written) : in(written), form(form_of(written)) {
  std::optional<Written> matched = match(in.statement, form);
  if (!matched) {
    std::vector<std::string> texts;
    for (const catalog::Syntax& syntax : form.syntaxes)
      texts.push_back(formatted("`{}`", syntax.text));
    in.reject(in.statement.at,
              formatted("the operands of {} are {}", form.name, listed(texts, "or")));
  }
  written_ = std::move(*matched);
  in.take_all();
  for (const auto& [name, given] : written_) {
    const catalog::Operand& wanted = operand(name);
    if (wanted.kind == OperandKind::immediate)
      settings.emplace(name, static_cast<int>(in.immediate(*given)));
    if (form.vendor() == Vendor::amd && wanted.kind == OperandKind::fragment &&
        !wanted.layout.specified) {
      in.build.program.notes.insert(
          formatted("where {} keeps {} is not published; the simulator guesses", form.name, name));
    }
    if (wanted.availability == nullptr) continue;
    if (const auto why = why_unavailable(name, *wanted.availability, in.ptx_target))
      in.reject(given->at, *why);
  }
  if (const std::optional why = catalog::why_illegal(form, settings))
    in.reject(in.statement.at, *why);
}

Fragment MatrixInstruction::fragment(std::string_view name) {
  const catalog::Operand& wanted = operand(name);
  const Type type = bits(wanted.type) == 64    ? Elem::f64
                    : wanted.type == Elem::f32 ? Elem::f32
                                               : Elem::b32;
  std::vector<Slot> slots;
  for (const Operand& item : in.items(*written_.at(name), wanted.ptx_registers())) {
    slots.push_back(wanted.access == catalog::Access::in ? in.source(item, type)
                                                         : in.result(item, type));
  }
  return {std::move(slots), in.build.program.target.wave};
}

Slot MatrixInstruction::value(std::string_view name) {
  const catalog::Operand& wanted = operand(name);
  const Type type = wanted.kind == OperandKind::descriptor ? Elem::b64 : wanted.type;
  const Slot slot = in.source(*written_.at(name), type);
  return type.bits() == 16 ? in.build.resize(slot, 16, false, false) : slot;
}

Address MatrixInstruction::address(std::string_view name) {
  return in.address(*written_.at(name), catalog::space_named_in(in.statement.opcode));
}

size_t MatrixInstruction::in_registers(const catalog::Operand& of,
                                       const catalog::Place& place) const {
  const size_t lanes = in.build.program.target.wave;
  if (bits(of.type) == 64) return (place.reg / 2 * lanes + place.lane) * 64;
  return (place.reg * lanes + place.lane) * 32 + place.bit_lo;
}

std::vector<catalog::Place> MatrixInstruction::places(const catalog::Operand& of,
                                                      const catalog::Settings& also) const {
  catalog::Settings all = also;
  all.insert(settings.begin(), settings.end());
  std::vector<catalog::Place> found = catalog::places(form, of, of.layout, all);
  // The warps of a warpgroup each have their own rows, in the same places.
  std::erase_if(found, [&](const catalog::Place& place) {
    return place.lane >= in.build.program.target.wave || place.col % of.layout.cols_per_slot != 0;
  });
  return found;
}

Rearrangement MatrixInstruction::from_registers(std::string_view name, const Position& position,
                                                size_t words, const catalog::Settings& also) const {
  const catalog::Operand& of = operand(name);
  std::vector<Rearrangement::Field> fields;
  for (const catalog::Place& place : places(of, also)) {
    const int width = place.bit_hi - place.bit_lo + 1;
    const int in_first = bits(of.type) == 64 ? width : std::min(width, 32 - place.bit_lo);
    fields.push_back({in_registers(of, place), position(place), in_first});
    const catalog::Place next_register{.lane = place.lane, .reg = place.reg + 1};
    fields.push_back(
        {in_registers(of, next_register), position(place) + in_first, width - in_first});
  }
  return {fields, words, in.build.vectors};
}

Rearrangement MatrixInstruction::to_registers(std::string_view name,
                                              const Position& position) const {
  const catalog::Operand& of = operand(name);
  std::vector<Rearrangement::Field> fields;
  for (const catalog::Place& place : places(of)) {
    fields.push_back({position(place), in_registers(of, place), place.bit_hi - place.bit_lo + 1});
  }
  return {fields, static_cast<size_t>(of.registers) * in.build.program.target.wave,
          in.build.vectors};
}

std::string MatrixInstruction::key() const {
  std::string text(form.name);
  for (const auto& [name, given] : written_) text += formatted(" {}", name);
  for (const auto& [name, number] : settings) text += formatted(" {}", number);
  return text;
}

catalog::Numerics MatrixInstruction::numerics(Elem a, Elem b, Elem d) const {
  Program& program = in.build.program;
  const catalog::Numerics rule = catalog::numerics(form, program.target.chip, a, b, d);
  program.notes.insert(assumption(form, program.target.chip, rule));
  return rule;
}

std::string assumption(const Form& form, Chip chip, const catalog::Numerics& rule) {
  if (rule.evidence != catalog::Evidence::assumed) return "";
  return formatted("how {} rounds in {} is not known; the simulator uses {}", chip, form.name,
                   rule.stand_in);
}

}  // namespace warpmat::sim
