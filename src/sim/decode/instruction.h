#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/decode/linker.h"
#include "support/few.h"

namespace warpmat::sim {

/// A statement that is being turned into steps. Its decoder takes the qualifiers that it knows, and
/// any that are left make it an error: nothing is ever ignored by accident.
class Instruction {
 public:
  Instruction(const Statement& written, const Target& declared, Builder& steps, Linker& symbols);

  bool has(std::string_view qualifier) const;
  bool take(std::string_view qualifier);
  /// Takes one of `options`, and returns it. Empty if there is none.
  std::string_view take_any(std::initializer_list<std::string_view> options);
  std::string_view take_one(std::initializer_list<std::string_view> options);
  /// Takes every qualifier and operand.
  void take_all();
  bool has_type() const;
  bool has_float_type() const;
  Type take_type();
  /// The same, where it must be one of `allowed`.
  Type take_type(std::span<const Type> allowed);
  Type take_type(std::initializer_list<Type> allowed) { return take_type(std::span(allowed)); }
  Space take_space();
  /// The count of .v2, .v4 or .v8, or 1.
  int take_vector();
  std::optional<Rounding> take_rounding();
  /// Takes what only tunes caches, with its operand.
  void take_cache_hints();
  /// Takes a memory order and scope, and says whether other threads may be watching.
  bool take_ordering();

  size_t operand_count() const { return operand_count_; }
  const Operand& operand(size_t index);
  /// The last operand, after which the one before it is the last.
  const Operand& take_last_operand();
  /// The `count` items of a vector operand. One alone needs no braces.
  std::span<const Operand> items(const Operand& list, size_t count) const;
  uint64_t immediate(const Operand& value) const;

  Slot source(const Operand& value, Type type);
  Slot source(size_t index, Type type) { return source(operand(index), type); }
  /// A source whose bits above its type's are its sign or zero.
  Slot extended(size_t index, Type type);
  /// The slot for a step to write. If the register is wider than `type`, it is extended afterwards.
  Slot result(const Operand& target, Type type);
  Slot result(size_t index, Type type) { return result(operand(index), type); }
  void assign(const Operand& target, Type type, Slot value) {
    build.move(result(target, type), value);
  }
  /// Assigns to the first operand.
  void assign(Type type, Slot value) { assign(operand(0), type, value); }
  /// The two parts of "d|p". The second is null if there is no bar.
  std::pair<const Operand*, const Operand*> result_pair();
  /// The halves of a .b128 register.
  std::array<Slot, 2> halves(const Operand& value);
  Address address(const Operand& brackets, Space space);
  Address address(size_t index, Space space) { return address(operand(index), space); }

  /// The symbol that an operand names, or null.
  const Symbol* find(const Operand& value) const;
  const Symbol& symbol(const Operand& value, Symbol::Kind kind, std::string_view what) const;

  [[noreturn]] void reject(Position at, const std::string& message) const;
  [[noreturn]] void not_covered() const;
  /// Emits what was put off, and checks that nothing is left over.
  void finish();

  const Statement& statement;
  const std::string_view name;  ///< the opcode without its qualifiers
  const Target& ptx_target;     ///< what the module was written for
  Builder& build;
  Linker& link;

 private:
  struct Extension {
    Slot to, from;
    Type type;
  };

  Slot register_of(const Operand& value, const Symbol& found, Type type);

  std::vector<std::string_view> qualifiers_;
  size_t operand_count_, operands_used_ = 0;
  std::vector<Extension> extensions_;
};

constexpr bool is_signed(Type type) { return info(type.elem).kind == ElemKind::signed_int; }
constexpr bool is_wide(Type type) { return type.bits() > 32; }

/// Calls `function` with a value of the C++ type that holds an extended integer of `type`.
template <class Function>
auto with_integer(Type type, Function function) {
  if (is_wide(type)) return is_signed(type) ? function(int64_t{}) : function(uint64_t{});
  return is_signed(type) ? function(int32_t{}) : function(uint32_t{});
}

template <class Function>
auto with_unsigned(bool wide, Function function) {
  return wide ? function(uint64_t{}) : function(uint32_t{});
}

template <class Function>
auto with_float(bool wide, Function function) {
  return wide ? function(double{}) : function(float{});
}

struct Opcode {
  std::string_view name;  ///< with as many qualifiers as tell it apart: "cp.async.bulk"
  void (*decode)(Instruction&);
};

}  // namespace warpmat::sim
