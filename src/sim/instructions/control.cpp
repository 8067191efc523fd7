// Branches, calls and the stack. Every function has registers of its own, so only a call to one
// that is already under way needs to save any.
#include <algorithm>

#include "sim/instructions/instructions.h"
#include "sim/machine/address_map.h"
#include "support/text.h"

namespace warpmat::sim {

struct Call {
  Slot callee;
  std::vector<Parcel> arguments, results;

  void operator()(Warp& warp) const;
};

namespace {

using enum Elem;
using namespace address_map;

/// What a call takes of the stack besides its variables and the registers that it saves.
constexpr size_t bytes_of_a_call = 64;

uint32_t site_of(Instruction& in, const Operand& label) {
  return in.link.current().first_site + in.symbol(label, Symbol::Kind::label, "a label").index;
}

void decode_bra(Instruction& in) {
  in.take("uni");
  in.build.emit_flow(Flow::branch, site_of(in, in.operand(0)));
}

void decode_brx(Instruction& in) {
  in.take("uni");
  const Symbol& list = in.symbol(in.operand(1), Symbol::Kind::label_list, "a list of labels");
  std::vector<uint32_t> sites;
  for (const Operand& label : in.build.program.module->label_lists[list.index]) {
    sites.push_back(site_of(in, label));
  }
  const auto jump = [sites, index = in.source(0, u32)](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      const uint32_t chosen = warp.row(index)[lane];
      if (chosen >= sites.size()) {
        warp.fault(lane,
                   formatted("the index is {}, and there are {} labels", chosen, sites.size()));
      }
      warp.divert({lane_bit(lane), warp.program->sites[sites[chosen]].first_step, warp.depth()});
    }
  };
  in.build.emit(jump, Flow::control);
}

/// Makes room on a lane's stack, and returns its offset.
uint32_t grow_stack(Warp& warp, int lane, uint64_t bytes, uint64_t alignment) {
  Thread& thread = warp.threads[lane];
  const uint64_t start = (thread.stack.size() + alignment - 1) & -alignment;
  if (bytes > most_stack_bytes || start + bytes > most_stack_bytes) {
    warp.fault(lane, formatted("stack overflow: a thread has {} KiB of local memory",
                               most_stack_bytes / 1024));
  }
  thread.stack.resize(start + bytes);
  return start;
}

/// The values of some parcels, one after another.
std::string collect(Warp& warp, int lane, std::span<const Parcel> parcels, uint32_t frame) {
  std::string values;
  for (const Parcel& parcel : parcels) {
    values.append(reinterpret_cast<const char*>(parcel_bytes(warp, lane, parcel, frame)),
                  parcel.bytes);
  }
  return values;
}

void deliver(Warp& warp, int lane, std::string_view values, std::span<const Parcel> from,
             std::span<const Parcel> to, uint32_t frame) {
  for (size_t i = 0; i < to.size(); values.remove_prefix(from[i++].bytes)) {
    std::copy_n(values.begin(), std::min(from[i].bytes, to[i].bytes),
                reinterpret_cast<char*>(parcel_bytes(warp, lane, to[i], frame)));
  }
}

const Routine& callee_of(const Warp& warp, int lane, const Call& call) {
  const uint64_t address = warp.get(call.callee, lane);
  const uint64_t index = (address - function_start) / function_stride;
  if (address % function_stride != 0 || index == 0 || index >= warp.program->routines.size()) {
    warp.fault(lane, formatted("the call goes to {:#x}, which is not a function", address));
  }
  const Routine& routine = warp.program->routines[index];
  if (!routine.function->has_body) {
    warp.fault(lane, formatted("{} is declared but not defined", routine.function->name));
  }
  if (routine.parameters.size() != call.arguments.size() ||
      routine.results.size() < call.results.size()) {
    warp.fault(lane, formatted("the call does not match the parameters and results of {}",
                               routine.function->name));
  }
  return routine;
}

void return_to_caller(Warp& warp) {
  for (const int lane : LanesOf{warp.active}) {
    Thread& thread = warp.threads[lane];
    const Frame frame = std::move(thread.frames.back());
    thread.frames.pop_back();
    const Routine& routine = *frame.routine;
    const std::string values = collect(warp, lane, routine.results, frame.base);
    for (size_t i = 0; i < frame.saved_registers.size(); ++i) {
      warp.set(routine.registers[i], lane, frame.saved_registers[i]);
    }
    thread.stack.resize(frame.caller_top);
    deliver(warp, lane, values, routine.results, frame.call->results, frame_of(thread));
    warp.divert({lane_bit(lane), frame.return_step, warp.depth() - 1});
  }
}

std::vector<Parcel> parcels_of(Instruction& in, const Operand& list) {
  std::vector<Parcel> parcels;
  for (const Operand& item :
       list.kind == Operand::Kind::list ? std::span(list.items) : std::span(&list, 1)) {
    const Symbol* symbol = in.find(item);
    if (symbol != nullptr && one_of(symbol->kind, Symbol::Kind::reg, Symbol::Kind::variable)) {
      parcels.push_back(in.link.parcel_of(*symbol, item.name));
    } else {
      const Slot value =
          in.build.copy(in.source(item, item.kind == Operand::Kind::f32 ? b32 : b64));
      parcels.push_back({.slot = value, .bytes = value.is_wide ? 8U : 4U});
    }
  }
  return parcels;
}

void decode_call(Instruction& in) {
  in.take("uni");
  size_t next = 0;
  Call call;
  if (in.operand(0).in_parentheses) call.results = parcels_of(in, in.operand(next++));
  const Operand& callee = in.operand(next++);
  const Symbol* symbol = in.find(callee);
  const bool is_direct = symbol != nullptr && symbol->kind == Symbol::Kind::function;
  const size_t prototypes = is_direct ? 0 : 1;
  if (next + prototypes < in.operand_count()) call.arguments = parcels_of(in, in.operand(next++));
  if (!is_direct) in.operand(next);

  if (is_direct) {
    const Function& function = in.build.program.module->functions[symbol->index];
    if (!function.has_body) {
      if (decode_system_call(in, function, call.arguments, call.results)) return;
      in.reject(callee.at, formatted("{} is declared but not defined; link its PTX into the file",
                                     function.name));
    }
  }
  call.callee = in.source(callee, b64);
  in.build.emit(std::move(call), Flow::control);
}

void decode_exit(Instruction& in) {
  in.take("uni");
  if (in.name == "ret" && !in.link.current().function->is_kernel) {
    in.build.emit([](Warp& warp) { return_to_caller(warp); }, Flow::control);
  } else {
    in.build.emit([](Warp& warp) { warp.exit(warp.active); }, Flow::control);
  }
}

void decode_trap(Instruction& in) {
  in.build.emit([](Warp& warp) { warp.fault(-1, "the kernel trapped"); });
}

void decode_alloca(Instruction& in) {
  const Type type = in.take_type({u32, u64});
  const uint64_t alignment = in.operand_count() > 2 ? in.immediate(in.operand(2)) : 8;
  if (!std::has_single_bit(alignment) || alignment > most_stack_bytes) in.not_covered();
  in.build.program.grows_stack = true;
  in.build.emit([alignment, size = in.source(1, type), result = in.result(0, type)](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      warp.set(result, lane, local_start + grow_stack(warp, lane, warp.get(size, lane), alignment));
    }
  });
}

void decode_stacksave(Instruction& in) {
  in.build.emit([result = in.result(0, in.take_type({u32, u64}))](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      warp.set(result, lane, local_start + warp.threads[lane].stack.size());
    }
  });
}

void decode_stackrestore(Instruction& in) {
  in.build.emit(
      [saved = in.source(0, in.take_type({u32, u64})), &routine = in.link.current()](Warp& warp) {
        for (const int lane : LanesOf{warp.active}) {
          Thread& thread = warp.threads[lane];
          const uint64_t top = warp.get(saved, lane) - local_start;
          if (top < frame_of(thread) + routine.frame_bytes || top > thread.stack.size()) {
            warp.fault(lane, "this is not a stack pointer that the function has saved");
          }
          thread.stack.resize(top);
        }
      });
}

void decode_register_limit(Instruction& in) {
  in.take_one({"inc", "dec"});
  in.take_one({"sync"});
  in.take_one({"aligned"});
  in.take_type({u32});
  if (const uint64_t count = in.immediate(in.operand(0));
      count < 24 || count > 256 || count % 8 != 0) {
    in.reject(in.operand(0).at, "a thread has a multiple of 8 registers, from 24 to 256");
  }
  in.build.emit([](Warp& warp) { warp.converge_all(); }, Flow::control);
}

constexpr Opcode opcodes[] = {
    {"bra", decode_bra},
    {"brx.idx", decode_brx},
    {"call", decode_call},
    {"ret", decode_exit},
    {"exit", decode_exit},
    {"trap", decode_trap},
    {"brkpt", decode_trap},
    {"alloca", decode_alloca},
    {"stacksave", decode_stacksave},
    {"stackrestore", decode_stackrestore},
    {"nanosleep", decode_nothing},
    {"pmevent", decode_nothing},
    {"setmaxnreg", decode_register_limit},
    {"griddepcontrol", decode_nothing},
};

}  // namespace

void Call::operator()(Warp& warp) const {
  for (const int lane : LanesOf{warp.active}) {
    Thread& thread = warp.threads[lane];
    const Routine& routine = callee_of(warp, lane, *this);
    const std::string values = collect(warp, lane, arguments, frame_of(thread));
    Frame frame{&routine, this, warp.here() + 1, static_cast<uint32_t>(thread.stack.size())};
    if (std::any_of(thread.frames.rbegin(), thread.frames.rend(),
                    [&](const Frame& outer) { return outer.routine == &routine; })) {
      for (const Slot slot : routine.registers)
        frame.saved_registers.push_back(warp.get(slot, lane));
    }
    grow_stack(warp, lane, bytes_of_a_call + sizeof(uint64_t) * frame.saved_registers.size(), 1);
    frame.base = grow_stack(warp, lane, routine.frame_bytes, routine.frame_alignment);
    warp.set(routine.frame_base, lane, local_start + frame.base);
    deliver(warp, lane, values, arguments, routine.parameters, frame.base);
    thread.frames.push_back(std::move(frame));
    warp.divert(
        {lane_bit(lane), warp.program->sites[routine.first_site].first_step, warp.depth() + 1});
  }
}

uint32_t frame_of(const Thread& thread) {
  return thread.frames.empty() ? 0 : thread.frames.back().base;
}

std::byte* parcel_bytes(Warp& warp, int lane, const Parcel& parcel, uint32_t frame) {
  if (parcel.slot) return warp.row<std::byte>(*parcel.slot) + lane * parcel.bytes;
  return warp.threads[lane].stack.data() + frame + parcel.frame_offset;
}

std::span<const Opcode> control_opcodes() { return opcodes; }

}  // namespace warpmat::sim
