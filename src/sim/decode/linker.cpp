#include "sim/decode/linker.h"

#include "sim/arithmetic/formats.h"
#include "sim/machine/address_map.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat::sim {
namespace {

using namespace address_map;

constexpr uint64_t most_constant_bytes = 1 << 26, most_parameter_bytes = 32764;

}  // namespace

uint64_t literal_bits(const Operand& literal, Type type) {
  const uint64_t bits = literal.number;
  if (type.elem == Elem::pred) return bits != 0 ? 1 : 0;
  const bool is_one_float = is_float(type.elem) && type.count == 1;
  if (literal.kind == Operand::Kind::integer && (!is_one_float || type.bits() < 32)) return bits;
  if (literal.kind == Operand::Kind::f32 && type.bits() == 32) return bits;
  const double value = literal.kind == Operand::Kind::f64   ? std::bit_cast<double>(bits)
                       : literal.kind == Operand::Kind::f32 ? as_float(bits)
                                                            : static_cast<int64_t>(bits) * 1.0;
  return float_bits(value, type.bits() == 64         ? Elem::f64
                           : type.bits() == 32       ? Elem::f32
                           : type.elem == Elem::bf16 ? Elem::bf16
                                                     : Elem::f16);
}

Linker::Linker(Builder& builder, const Function& kernel, const Launch& launch)
    : builder_(builder),
      program_(builder.program),
      module_(*program_.module),
      launch_(launch),
      first_global_(launch.buffers.size()) {
  for (const size_t index : kernel.parameters) {
    const Variable& parameter = module_.variables[index];
    const uint64_t offset =
        (program_.parameter_bytes + parameter.alignment - 1) & -parameter.alignment;
    if (offset + parameter.bytes > most_parameter_bytes) {
      fail(module_.locate(parameter.at), "a kernel's parameters take at most {} bytes",
           most_parameter_bytes);
    }
    places_[&parameter] = parameter_start + offset;
    program_.parameter_offsets.push_back(offset);
    program_.parameter_bytes = offset + parameter.bytes;
  }
  routine_ = &program_.routines.emplace_back(
      Routine{.function = &kernel, .frame_base = builder_.constant(local_start, true)});
}

Slot Linker::register_named(const Symbol& symbol, std::string_view name, int half) {
  const auto [found, is_new] = registers_[&symbol].try_emplace(name);
  for (size_t i = 0; is_new && i * 64 < symbol.index; ++i) {
    found->second[i] = builder_.new_register(symbol.index > 32);
    routine_->registers.push_back(found->second[i]);
  }
  return found->second[half];
}

Slot Linker::preset(std::string_view name, Preset how, bool is_wide) {
  const auto [found, is_new] = specials_.try_emplace(name);
  if (is_new) {
    found->second = how.slot = builder_.new_register(is_wide);
    program_.presets.push_back(std::move(how));
  }
  return found->second;
}

/// The address of what AMD's runtime tells a kernel about its launch: HSA's dispatch packet, or the
/// hidden arguments of code object 5.
Slot Linker::runtime_record(std::string_view name) {
  constexpr size_t record_bytes = 256;
  if (const auto found = specials_.find(name); found != specials_.end()) return found->second;
  std::vector<std::byte>& memory = program_.constant_memory;
  const size_t start = (memory.size() + record_bytes - 1) & -record_bytes;
  memory.resize(start + record_bytes);
  const bool is_packet = name == "%dispatch_packet";
  for (const int axis : {0, 1, 2}) {
    const uint16_t threads = launch_.block[axis];
    const uint32_t extent = launch_.grid[axis] * (is_packet ? threads : 1);
    std::memcpy(&memory[start + (is_packet ? 4 : 12) + 2 * axis], &threads, sizeof threads);
    std::memcpy(&memory[start + (is_packet ? 12 : 0) + 4 * axis], &extent, sizeof extent);
  }
  return specials_[name] = builder_.constant(constant_start + start);
}

std::optional<Slot> Linker::special_register(std::string_view name) {
  if (vendor_of(program_.target.chip) == Vendor::amd &&
      one_of(name, "%dispatch_packet", "%implicit_arguments"))
    return runtime_record(name);
  if (one_of(name, grid_barrier_high, grid_barrier_low)) {
    if (!grid_barrier_) grid_barrier_ = new_global("the grid's barrier", 8);
    return builder_.constant(name == grid_barrier_high ? *grid_barrier_ >> 32 : *grid_barrier_);
  }
  if (name == "WARP_SZ") return builder_.constant(program_.target.wave);
  if (one_of(name, "%clock", "%clock64", "%globaltimer", "%globaltimer_lo")) {
    // Time is the count of instructions, so that every run reads the same.
    // A path adds its own to the count when it is left.
    builder_.emit([](Warp& warp) { warp.divert({warp.active, warp.here() + 1, warp.depth()}); },
                  Flow::control);
    const Slot now = builder_.temporary(one_of(name, "%clock64", "%globaltimer"));
    builder_.emit([now](Warp& warp) {
      ++warp.cluster->changes;
      for (const int lane : LanesOf{warp.active}) warp.set(now, lane, warp.cluster->instructions);
    });
    return now;
  }
  std::optional<Preset> how = find_special_register(name);
  if (!how) return std::nullopt;
  return preset(name, std::move(*how), one_of(name, "%gridid", "%current_graph_exec"));
}

Slot Linker::carry_flag() {
  if (!carry_) carry_ = builder_.new_register(false);
  return *carry_;
}

Slot Linker::in_flight(const Statement& wgmma) {
  const auto [found, is_new] = in_flight_.try_emplace(&wgmma);
  if (is_new) found->second = builder_.new_register(false);
  return found->second;
}

uint64_t Linker::new_global(std::string name, uint64_t bytes) {
  program_.globals.push_back({std::move(name), Zeros<std::byte>(bytes), bytes});
  return allocation_start(first_global_ + program_.globals.size() - 1);
}

/// The address of a variable, or its offset if it is in shared memory or a frame.
uint64_t Linker::place(const Variable& variable) {
  if (const auto found = places_.find(&variable); found != places_.end()) return found->second;
  const auto append = [&](uint64_t start, uint64_t used, uint64_t most) {
    const uint64_t offset = ((start + used + variable.alignment - 1) & -variable.alignment) - start;
    if (offset + variable.bytes > most) {
      fail(module_.locate(variable.at), "{} does not fit in the {} bytes of {} memory",
           variable.name, most, *variable.space);
    }
    return offset;
  };
  if (variable.is_extern) {
    fail(module_.locate(variable.at), "{} is declared but not defined", variable.name);
  }
  uint64_t at = 0;
  switch (*variable.space) {
    case Space::global:
      at = new_global(formatted("the variable {}", variable.name), variable.bytes);
      uninitialised_.push_back(&variable);
      break;
    case Space::constant:
      at = append(constant_start, program_.constant_memory.size(), most_constant_bytes);
      program_.constant_memory.resize(at + variable.bytes);
      at += constant_start;
      uninitialised_.push_back(&variable);
      break;
    case Space::shared:
      at = append(shared_start, program_.static_shared_bytes, block_stride / 2);
      program_.static_shared_bytes = at + variable.bytes;
      break;
    default:
      at = append(0, routine_->frame_bytes, most_stack_bytes);
      routine_->frame_bytes = at + variable.bytes;
      routine_->frame_alignment = std::max<uint32_t>(routine_->frame_alignment, variable.alignment);
  }
  return places_[&variable] = at;
}

Address Linker::address_of(const Symbol& symbol, Position used_at) {
  const Slot zero = builder_.constant(0, true);
  if (symbol.kind == Symbol::Kind::function) {
    return {zero, function_start +
                      function_stride * routine_of(module_.functions[symbol.index], used_at)};
  }
  const Variable& variable = module_.variables[symbol.index];
  const Space space = *variable.space;
  if (space == Space::shared) {
    const auto start = [](const Warp& warp, int) {
      return warp.block->rank * block_stride + shared_start;
    };
    if (!variable.is_extern)
      return {preset("shared", {.value = start}, true), place(variable), space};
    program_.has_dynamic_shared = true;
    program_.dynamic_shared_alignment =
        std::max<uint32_t>(program_.dynamic_shared_alignment, variable.alignment);
    const auto dynamic_start = [start](const Warp& warp, int) {
      return start(warp, 0) + warp.cluster->grid.dynamic_shared_offset;
    };
    return {preset("dynamic shared", {.value = dynamic_start}, true), 0, space};
  }
  const uint64_t at = place(variable);
  const bool is_in_frame = one_of(space, Space::local, Space::param) && at < parameter_start;
  return {is_in_frame ? routine_->frame_base : zero, at, space};
}

Parcel Linker::parcel_of(const Symbol& symbol, std::string_view name) {
  if (symbol.kind == Symbol::Kind::reg) {
    return {.slot = register_named(symbol, name), .bytes = symbol.index > 32 ? 8U : 4U};
  }
  const Variable& variable = module_.variables[symbol.index];
  if (variable.space != Space::param || place(variable) >= parameter_start) {
    fail(module_.locate(variable.at), "{} cannot be passed in a call", name);
  }
  return {.frame_offset = static_cast<uint32_t>(place(variable)),
          .bytes = static_cast<uint32_t>(variable.bytes)};
}

size_t Linker::routine_of(const Function& function, Position used_at) {
  if (function.is_kernel) {
    fail(module_.locate(used_at),
         "the simulator does not cover launching the kernel {} from another", function.name);
  }
  const auto [found, is_new] = routines_.try_emplace(&function, program_.routines.size());
  if (is_new) {
    const Slot base = builder_.new_register(true);
    program_.routines.push_back({.function = &function, .frame_base = base, .registers = {base}});
  }
  return found->second;
}

uint64_t Linker::initial_value(const Operand& value, Type type) {
  if (value.kind != Operand::Kind::name) return literal_bits(value, type);
  if (value.has_minus) fail(module_.locate(value.at), "'-' needs a constant");
  const Symbol* symbol = module_.find(value.name, 0);
  const bool is_variable = symbol != nullptr && symbol->kind == Symbol::Kind::variable;
  if (symbol == nullptr || (is_variable && !one_of(module_.variables[symbol->index].space,
                                                   Space::global, Space::constant))) {
    fail(module_.locate(value.at), "{} is not a function or a global or constant variable",
         value.name);
  }
  const Address address = address_of(*symbol, value.at);
  const uint64_t shift = value.generic && address.space == Space::constant ? window : 0;
  return (address.offset + shift + value.number) >> value.byte_shift;
}

bool Linker::initialise_variables() {
  const std::vector<const Variable*> variables = std::exchange(uninitialised_, {});
  for (const Variable* variable : variables) {
    const uint64_t at = place(*variable);
    for (const auto& [offset, value] : variable->initial) {
      const uint64_t bits = initial_value(value, variable->type);
      std::byte* const start =
          variable->space == Space::global
              ? program_.globals[allocation_near(at) - first_global_].bytes.data()
              : program_.constant_memory.data() + (at - constant_start);
      std::memcpy(start + offset, &bits, std::min(variable->type.bytes(), 8));
    }
  }
  return !variables.empty();
}

}  // namespace warpmat::sim
