#pragma once

#include <optional>
#include <unordered_map>

#include "sim/decode/builder.h"
#include "sim/machine/memory.h"

namespace warpmat::sim {

/// Gives registers, variables and functions their places, each when it is first used.
class Linker {
 public:
  Linker(Builder& builder, const Function& kernel, const Launch& launch);

  /// Makes `routine` the one whose registers and frame are being laid out.
  void enter(Routine& routine) { routine_ = &routine; }
  Routine& current() const { return *routine_; }

  /// A register's slot. One of 128 bits has a second `half`.
  Slot register_named(const Symbol& symbol, std::string_view name, int half = 0);
  /// %tid.x and the like.
  std::optional<Slot> special_register(std::string_view name);
  Slot carry_flag();
  /// Where a warp keeps the time at which it last issued this wgmma.
  Slot in_flight(const Statement& wgmma);

  /// The address of a variable or a function, with a 64-bit base.
  Address address_of(const Symbol& symbol, Position used_at);
  Parcel parcel_of(const Symbol& symbol, std::string_view name);
  /// The routine of a function, which is decoded later if it has not been.
  size_t routine_of(const Function& function, Position used_at);

  /// Writes the initial values of the variables that are in use, and says whether there were any.
  bool initialise_variables();

 private:
  Slot preset(std::string_view name, Preset how, bool is_wide);
  Slot runtime_record(std::string_view name);
  uint64_t new_global(std::string name, uint64_t bytes);
  uint64_t place(const Variable& variable);
  uint64_t initial_value(const Operand& value, Type type);

  Builder& builder_;
  Program& program_;
  const Module& module_;
  const Launch& launch_;
  size_t first_global_;  ///< the allocations before it are the arguments'
  Routine* routine_ = nullptr;
  std::unordered_map<const Symbol*, std::unordered_map<std::string_view, std::array<Slot, 2>>>
      registers_;
  std::unordered_map<std::string_view, Slot> specials_;
  std::unordered_map<const Variable*, uint64_t> places_;
  std::unordered_map<const Function*, size_t> routines_;
  std::vector<const Variable*> uninitialised_;
  std::optional<Slot> carry_;
  std::optional<uint64_t> grid_barrier_;
  std::unordered_map<const Statement*, Slot> in_flight_;
};

/// The bits of a literal as a value of `type`.
uint64_t literal_bits(const Operand& literal, Type type);

/// How a special register that keeps its value gets it, if `name` is one.
std::optional<Preset> find_special_register(std::string_view name);

}  // namespace warpmat::sim
