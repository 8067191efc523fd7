// What tcgen05 has besides the rows of the catalogue: allocation and completion.
#include "sim/instructions/instructions.h"
#include "sim/instructions/mbarrier.h"
#include "sim/matrix/tensor_memory.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

constexpr uint32_t unit = 32;  ///< columns

void take_collective(Instruction& in) {
  in.take_one({"cta_group::1", "cta_group::2"});
  in.take_one({"sync"});
  in.take_one({"aligned"});
}

/// A bit for each unit in an allocation that starts at column 0.
Mask units_of(const Warp& warp, Slot columns) {
  const uint64_t count = warp.uniform(columns, "number of columns");
  if (!std::has_single_bit(count) || count < unit || count > TensorMemory::columns) {
    warp.fault(-1, formatted("an allocation has 32, 64, 128, 256 or 512 columns, not {}", count));
  }
  return first_lanes(static_cast<int>(count / unit));
}

void decode_alloc(Instruction& in) {
  take_collective(in);
  const auto allocate = [address = in.address(0, in.take_space()),
                         columns = in.source(1, in.take_type({b32}))](Warp& warp) {
    if (!warp.converge_all()) return;
    TensorMemory& memory = warp.block->tensor_memory;
    const Mask units = units_of(warp, columns);
    uint32_t column = 0;
    while ((units << column / unit & memory.allocated) != 0) column += unit * std::popcount(units);
    if (column >= TensorMemory::columns) return warp.stall();
    memory.allocated |= units << column / unit;
    memory.cells.resize(TensorMemory::lanes * TensorMemory::columns);
    memory.writes.resize(TensorMemory::columns);
    memory.loads.resize(TensorMemory::columns);
    std::fill_n(&memory.loads[column], std::popcount(units) * unit, std::array<Stamp, 4>());
    std::fill_n(&memory.cells[column * TensorMemory::lanes],
                std::popcount(units) * unit * TensorMemory::lanes, ~0U);
    std::fill_n(&memory.writes[column], std::popcount(units) * unit, Stamp());
    Memory shared(warp, address.space);
    shared.as_whole_warp();
    shared.write(0, address.in(warp, 0), &column, sizeof column);
    ++warp.cluster->changes;
  };
  in.build.emit(allocate, Flow::control);
}

void decode_dealloc(Instruction& in) {
  take_collective(in);
  const auto free = [address = in.source(0, in.take_type({b32})),
                     columns = in.source(1, u32)](Warp& warp) {
    if (!warp.converge_all()) return;
    const Mask units = units_of(warp, columns);
    const auto at = TensorAddress::of(warp.uniform(address, "address"));
    tensor_cells(warp, *warp.block, at, 1, std::popcount(units) * unit);
    warp.block->tensor_memory.allocated &= ~(units << at.column / unit);
    ++warp.cluster->changes;
  };
  in.build.emit(free, Flow::control);
}

void decode_collective_nothing(Instruction& in) {
  in.take_all();
  in.build.emit([](Warp& warp) { warp.converge_all(); }, Flow::control);
}

void decode_commit(Instruction& in) {
  in.take_one({"cta_group::1", "cta_group::2"});
  in.take_one({"mbarrier::arrive::one"});
  in.take_type({b64});
  in.take("shared::cluster");
  const std::optional targets =
      in.take("multicast::cluster") ? std::optional(in.source(1, b16)) : std::nullopt;
  in.build.emit([targets, address = in.address(0, Space::cluster)](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      const auto signal = [&](uint32_t at) {
        const MbarrierUse barrier(warp, lane, at, Space::cluster);
        barrier.track(AgentKind::tensor_core);
        barrier.arrive(1);
      };
      const uint32_t own = cluster_address(warp, address.in(warp, lane), Space::cluster);
      if (!targets) signal(own);
      for (const int rank : LanesOf{targets ? warp.row(*targets)[lane] & 0xffff : 0})
        signal(in_block(warp, lane, own, rank));
    }
  });
}

constexpr Opcode opcodes[] = {
    {"tcgen05.alloc", decode_alloc},
    {"tcgen05.dealloc", decode_dealloc},
    {"tcgen05.relinquish_alloc_permit", decode_collective_nothing},
    {"tcgen05.wait::ld", decode_collective_nothing},
    {"tcgen05.wait::st", decode_collective_nothing},
    {"tcgen05.fence::before_thread_sync", decode_nothing},
    {"tcgen05.fence::after_thread_sync", decode_nothing},
    {"tcgen05.commit", decode_commit},
};

}  // namespace

std::span<const Opcode> tensor_core_opcodes() { return opcodes; }

}  // namespace warpmat::sim
