#include "sim/decode/instruction.h"

#include <algorithm>

#include "sim/machine/address_map.h"
#include "support/error.h"

namespace warpmat::sim {

using Kind = Operand::Kind;

Instruction::Instruction(const Statement& written, const Target& declared, Builder& steps,
                         Linker& symbols)
    : statement(written),
      name(written.opcode.substr(0, written.opcode.find('.'))),
      ptx_target(declared),
      build(steps),
      link(symbols),
      qualifiers_(split(written.opcode.substr(name.size()), '.')),
      operand_count_(written.operands.size()) {}

void Instruction::reject(Position at, const std::string& message) const {
  fail(build.program.module->locate(at), "{}", message);
}

void Instruction::not_covered() const {
  reject(statement.at, formatted("the simulator does not cover {:.200}", statement.opcode));
}

bool Instruction::has(std::string_view qualifier) const {
  return std::ranges::count(qualifiers_, qualifier) > 0;
}

bool Instruction::take(std::string_view qualifier) {
  const auto found = std::ranges::find(qualifiers_, qualifier);
  if (found == qualifiers_.end()) return false;
  qualifiers_.erase(found);
  return true;
}

std::string_view Instruction::take_any(std::initializer_list<std::string_view> options) {
  for (const std::string_view option : options) {
    if (take(option)) return option;
  }
  return {};
}

std::string_view Instruction::take_one(std::initializer_list<std::string_view> options) {
  const std::string_view found = take_any(options);
  if (found.empty()) {
    reject(statement.at,
           formatted("{:.200} needs one of .{}", statement.opcode, fmt::join(options, ", .")));
  }
  return found;
}

void Instruction::take_all() {
  qualifiers_.clear();
  operands_used_ = operand_count_;
}

bool Instruction::has_type() const {
  return std::ranges::any_of(qualifiers_, [](auto text) { return find_type(text).has_value(); });
}

bool Instruction::has_float_type() const {
  return std::ranges::any_of(qualifiers_, [](std::string_view text) {
    return (text[0] == 'f' || text.starts_with("bf")) && find_type(text);
  });
}

Type Instruction::take_type() {
  for (const std::string_view qualifier : qualifiers_) {
    if (const std::optional<Type> type = find_type(qualifier)) {
      take(qualifier);
      return *type;
    }
  }
  reject(statement.at,
         formatted("{:.200} lacks a type that the simulator knows", statement.opcode));
}

Type Instruction::take_type(std::span<const Type> allowed) {
  const Type type = take_type();
  if (std::ranges::count(allowed, type) == 0) not_covered();
  return type;
}

Space Instruction::take_space() {
  if (take("global")) return Space::global;
  if (take("shared") || take("shared::cta")) return Space::shared;
  if (take("shared::cluster")) return Space::cluster;
  if (take("local")) return Space::local;
  if (take("const")) return Space::constant;
  return take_any({"param", "param::entry", "param::func"}).empty() ? Space::generic : Space::param;
}

int Instruction::take_vector() {
  const std::string_view found = take_any({"v2", "v4", "v8"});
  return found.empty() ? 1 : found[1] - '0';
}

std::optional<Rounding> Instruction::take_rounding() {
  if (take("rn")) return Rounding::rn;
  if (take("rz")) return Rounding::rz;
  if (take("rm")) return Rounding::rm;
  if (take("rp")) return Rounding::rp;
  return std::nullopt;
}

void Instruction::take_cache_hints() {
  if (take("L2::cache_hint")) take_last_operand();
  std::erase_if(qualifiers_, [](std::string_view text) {
    return text.starts_with("L1::") || text.starts_with("L2::") ||
           one_of(text, "ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc");
  });
}

bool Instruction::take_ordering() {
  take_any({"cta", "cluster", "gpu", "sys"});
  take_any({"weak", "mmio"});
  return !take_any({"volatile", "relaxed", "acquire", "release", "acq_rel"}).empty();
}

const Operand& Instruction::operand(size_t index) {
  if (index >= operand_count_) {
    reject(statement.at, formatted("{:.200} needs more operands", statement.opcode));
  }
  operands_used_ = std::max(operands_used_, index + 1);
  return statement.operands[index];
}

const Operand& Instruction::take_last_operand() {
  if (operand_count_ == 0)
    reject(statement.at, formatted("{:.200} needs more operands", statement.opcode));
  return statement.operands[--operand_count_];
}

std::span<const Operand> Instruction::items(const Operand& list, size_t count) const {
  const std::span<const Operand> found =
      list.kind == Kind::list ? std::span(list.items) : std::span(&list, 1);
  if (found.size() != count) {
    reject(list.at, formatted("expected {} value{} here, not {}", count, count == 1 ? "" : "s",
                              found.size()));
  }
  return found;
}

uint64_t Instruction::immediate(const Operand& value) const {
  if (value.kind != Kind::integer) reject(value.at, "expected an integer constant");
  return value.number;
}

const Symbol* Instruction::find(const Operand& value) const {
  return value.kind == Kind::name ? build.program.module->find(value.name, statement.scope)
                                  : nullptr;
}

const Symbol& Instruction::symbol(const Operand& value, Symbol::Kind kind,
                                  std::string_view what) const {
  const Symbol* found = find(value);
  if (found == nullptr && value.kind == Kind::name) {
    reject(value.at, formatted("'{:.200}' is not declared", value.name));
  }
  if (found == nullptr || found->kind != kind) reject(value.at, formatted("expected {}", what));
  return *found;
}

Slot Instruction::register_of(const Operand& value, const Symbol& found, Type type) {
  const auto width = static_cast<int>(found.index);
  if ((width == 1) != (type.elem == Elem::pred) || width < type.bits() || width > 64) {
    const auto describe = [](int bits) {
      return bits == 1 ? "a predicate" : formatted("a register of {} bits", bits);
    };
    reject(value.at, formatted("{} is {}, where {} is needed", value.name, describe(width),
                               describe(type.bits())));
  }
  return link.register_named(found, value.name);
}

Slot Instruction::source(const Operand& value, Type type) {
  if (value.kind == Kind::list) return source(items(value, 1)[0], type);
  if (one_of(value.kind, Kind::integer, Kind::f32, Kind::f64)) {
    return build.constant(literal_bits(value, type), is_wide(type));
  }
  if (value.has_minus) reject(value.at, "'-' needs a constant");
  const Symbol* found = find(value);
  std::optional<Slot> slot;
  uint64_t offset = value.number;
  if (found != nullptr && one_of(found->kind, Symbol::Kind::variable, Symbol::Kind::function)) {
    const Address start = link.address_of(*found, value.at);
    slot = start.base;
    offset += start.offset;
  } else if (found == nullptr && value.kind == Kind::name) {
    slot = link.special_register(value.name);
  }
  if (!slot) slot = register_of(value, symbol(value, Symbol::Kind::reg, "a value"), type);
  if (slot->is_wide != is_wide(type)) slot = build.resize(*slot, 32, false, is_wide(type));
  if (offset != 0) slot = build.sum(*slot, build.constant(offset, is_wide(type)));
  if (value.negated && type.elem != Elem::pred) reject(value.at, "only a predicate takes '!'");
  return value.negated ? build.differ(*slot, build.constant(1)) : *slot;
}

Slot Instruction::extended(size_t index, Type type) {
  return build.resize(source(index, type), type.bits(), is_signed(type), is_wide(type));
}

Slot Instruction::result(const Operand& target, Type type) {
  if (target.kind == Kind::list) return result(items(target, 1)[0], type);
  if (target.name == "_") return build.temporary(is_wide(type));
  const Symbol& found = symbol(target, Symbol::Kind::reg, "a register");
  const Slot slot = register_of(target, found, type);
  if (static_cast<int>(found.index) == type.bits()) return slot;
  return extensions_.emplace_back(Extension{slot, build.temporary(is_wide(type)), type}).from;
}

std::pair<const Operand*, const Operand*> Instruction::result_pair() {
  const Operand& first = operand(0);
  if (first.kind != Kind::pair) return {&first, nullptr};
  return {&first.items.front(), &first.items.back()};
}

std::array<Slot, 2> Instruction::halves(const Operand& value) {
  const Symbol& found = symbol(value, Symbol::Kind::reg, "a register");
  if (found.index != 128) reject(value.at, "expected a register of 128 bits");
  return {link.register_named(found, value.name, 0), link.register_named(found, value.name, 1)};
}

Address Instruction::address(const Operand& brackets, Space space) {
  if (brackets.kind != Kind::address) reject(brackets.at, "expected an address in brackets");
  const Operand& base = brackets.items[0];
  if (base.kind == Kind::integer) return {build.constant(0, true), base.number, space};
  if (base.has_minus) reject(base.at, "'-' needs a constant");
  const Symbol* found = find(base);
  if (found == nullptr || found->kind != Symbol::Kind::variable) {
    const Symbol& reg = symbol(base, Symbol::Kind::reg, "a register or a variable");
    return {register_of(base, reg, reg.index > 32 ? Elem::b64 : Elem::b32), base.number, space};
  }
  Address start = link.address_of(*found, base.at);
  const bool is_in_cluster = space == Space::cluster && start.space == Space::shared;
  if (!one_of(space, start.space, Space::generic) && !is_in_cluster) {
    reject(base.at, formatted("{} is in {} memory, not {}", base.name, start.space, space));
  }
  const bool needs_window = space == Space::generic && start.space != Space::global;
  return {start.base, start.offset + base.number + (needs_window ? address_map::window : 0), space};
}

void Instruction::finish() {
  if (!qualifiers_.empty()) {
    reject(statement.at, formatted("the simulator does not cover .{:.60} in {:.200}",
                                   qualifiers_.front(), statement.opcode));
  }
  if (operands_used_ < operand_count_) {
    reject(statement.operands[operands_used_].at,
           formatted("{:.200} takes {} operands here, not {}", statement.opcode, operands_used_,
                     operand_count_));
  }
  for (const auto& [to, from, type] : extensions_) {
    build.move(to, build.resize(from, type.bits(), is_signed(type), to.is_wide));
  }
}

}  // namespace warpmat::sim
