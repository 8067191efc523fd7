// Barriers in shared memory. Their state is kept beside that memory, as its form is opaque.
#include "sim/instructions/mbarrier.h"

#include "sim/instructions/instructions.h"
#include "sim/machine/address_map.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

constexpr int64_t largest_count = (1 << 20) - 1;

std::pair<Block*, uint32_t> locate(Warp& warp, int lane, uint64_t address, Space space) {
  Memory memory(warp, space);
  memory.limit_to(only_shared);
  const uint64_t offset = memory.reach(lane, address, 8, 8, true);
  return {memory.region().block, offset};
}

Address take_barrier(Instruction& in, size_t index) {
  in.take_ordering();
  in.take_type({b64});
  return in.address(index, in.take_space());
}

/// Emits `use(warp, lane, barrier)` for each active lane.
template <class Use>
void emit_uses(Instruction& in, Address address, Use use) {
  in.build.emit([=](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      use(warp, lane, MbarrierUse(warp, lane, address.in(warp, lane), address.space));
    }
  });
}

void decode_init(Instruction& in) {
  in.build.emit([address = take_barrier(in, 0), count = in.source(1, u32)](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      const auto [block, offset] = locate(warp, lane, address.in(warp, lane), address.space);
      const auto expected = static_cast<int>(warp.row(count)[lane]);
      if (expected < 1 || expected > largest_count) {
        warp.fault(lane, formatted("an mbarrier expects 1 to {} arrivals, not {}", largest_count,
                                   expected));
      }
      Mbarrier& barrier = block->mbarriers[offset];
      barrier = {.expected = expected,
                 .pending = expected,
                 .initialised = warp.stamp(),
                 .copies = barrier.copies};
      ++warp.cluster->changes;
    }
  });
}

void decode_inval(Instruction& in) {
  emit_uses(in, take_barrier(in, 0),
            [](Warp&, int, const MbarrierUse& barrier) { barrier.state().expected = 0; });
}

void decode_transactions(Instruction& in) {
  const int sign = in.take_one({"expect_tx", "complete_tx"}) == "expect_tx" ? 1 : -1;
  emit_uses(in, take_barrier(in, 0),
            [sign, bytes = in.source(1, u32)](Warp& warp, int lane, const MbarrierUse& barrier) {
              barrier.expect_bytes(sign * int64_t{warp.row(bytes)[lane]});
            });
}

void decode_arrive(Instruction& in) {
  const bool drops = in.take_one({"arrive", "arrive_drop"}) == "arrive_drop";
  const bool expects = in.take("expect_tx");
  in.take("noComplete");
  const Slot one = in.build.constant(1), amount = in.operand_count() > 2 ? in.source(2, u32) : one;
  const auto arrive = [=, count = expects ? one : amount, token = in.result(0, b64)](
                          Warp& warp, int lane, const MbarrierUse& barrier) {
    Mbarrier& state = barrier.state();
    if (expects) barrier.expect_bytes(warp.row(amount)[lane]);
    const uint32_t arrivals = warp.row(count)[lane];
    if (drops) state.expected -= static_cast<int>(std::min<uint32_t>(arrivals, state.expected - 1));
    warp.set(token, lane, uint64_t{state.phase} << 32 | state.pending);
    warp.release(state.arriving);
    barrier.arrive(arrivals);
  };
  emit_uses(in, take_barrier(in, 1), arrive);
}

void decode_arrive_after_copies(Instruction& in) {
  emit_uses(in, take_barrier(in, 0),
            [counts = in.take("noinc")](Warp&, int, const MbarrierUse& barrier) {
              barrier.track(AgentKind::copy);
              if (counts) barrier.arrive(1);
            });
}

void decode_wait(Instruction& in) {
  if (in.take_one({"test_wait", "try_wait"}) == "try_wait" && in.operand_count() > 3)
    in.source(3, u32);
  const bool by_parity = in.take("parity");
  const auto test = [by_parity, address = take_barrier(in, 1),
                     awaited = in.source(2, by_parity ? u32 : b64),
                     result = in.result(0, pred)](Warp& warp) {
    Mask failed = 0;
    const Mbarrier* barrier = nullptr;
    uint64_t last_address = 0;
    for (const int lane : LanesOf{warp.active}) {
      const uint64_t at = address.in(warp, lane);
      const bool is_new = barrier == nullptr || at != last_address;
      if (is_new) barrier = &MbarrierUse(warp, lane, last_address = at, address.space).state();
      const uint64_t phase = warp.get(awaited, lane) >> (by_parity ? 0 : 32);
      const bool is_complete = (phase ^ barrier->phase) % 2 != 0;
      if (is_complete && (is_new || failed != 0)) warp.acquire(barrier->completed);
      if (!is_complete) failed |= lane_bit(lane);
      warp.row(result)[lane] = is_complete ? 1 : 0;
    }
    warp.divert({failed, warp.here() + 1, warp.depth(), Wait::for_warps});
  };
  in.build.emit(test, Flow::control);
}

void decode_pending_count(Instruction& in) {
  in.assign(u32, in.build.shift_down(in.source(1, in.take_type({b64})), 0));
}

void decode_mbarrier(Instruction& in) {
  if (in.has("arrive") || in.has("arrive_drop")) return decode_arrive(in);
  if (in.has("expect_tx") || in.has("complete_tx")) return decode_transactions(in);
  decode_wait(in);
}

constexpr Opcode opcodes[] = {{"mbarrier", decode_mbarrier},
                              {"mbarrier.init", decode_init},
                              {"mbarrier.inval", decode_inval},
                              {"mbarrier.pending_count", decode_pending_count},
                              {"cp.async.mbarrier.arrive", decode_arrive_after_copies}};

}  // namespace

MbarrierUse::MbarrierUse(Warp& warp, int lane, uint64_t address, Space space)
    : warp_(warp), lane_(lane) {
  const auto [block, offset] = locate(warp, lane, address, space);
  const auto found = block->mbarriers.find(offset);
  if (found == block->mbarriers.end() || found->second.expected == 0) {
    warp.fault(
        lane,
        formatted("no mbarrier has been initialised at offset {} of the shared memory of block {}",
                  offset, block->position));
  }
  barrier_ = &found->second;
  const Stamp first = barrier_->initialised;
  if (!warp.comes_after(first) && warp.cluster->grid.options.check_races) {
    warp.fault(lane, "race on an mbarrier: no barrier orders this use after its initialisation",
               {warp.program->quote(first.site,
                                    formatted("that is in {}, at",
                                              warp.cluster->agent(first.agent).owner->name()))});
  }
}

void MbarrierUse::arrive(uint64_t count) const {
  if (count > static_cast<uint64_t>(barrier_->pending)) {
    warp_.fault(lane_, formatted("the mbarrier expects {} more arrivals in this phase, and gets {}",
                                 barrier_->pending, count));
  }
  barrier_->pending -= static_cast<int>(count);
  settle();
}

void MbarrierUse::expect_bytes(int64_t bytes) const {
  barrier_->pending_bytes += bytes;
  settle();
}

void MbarrierUse::track(Memory& memory) const {
  if (!barrier_->copies) barrier_->copies = warp_.cluster->new_agent(AgentKind::bulk_copy, warp_);
  const Time now = warp_.cluster->tick();
  memory.as_agent(*barrier_->copies, now);
  barrier_->arriving.join(warp_.known);
  barrier_->arriving.advance(*barrier_->copies, now);
}

void MbarrierUse::track(AgentKind queue) const {
  AsyncQueue& work = warp_.queue(queue);
  barrier_->arriving.join(warp_.known);
  barrier_->arriving.advance(work.agent, std::exchange(work.open, warp_.cluster->tick()));
}

void MbarrierUse::settle() const {
  ++warp_.cluster->changes;
  if (barrier_->pending > 0 || barrier_->pending_bytes != 0) return;
  ++barrier_->phase;
  barrier_->pending = barrier_->expected;
  barrier_->completed = barrier_->arriving;
}

uint32_t cluster_address(const Warp& warp, uint64_t address, Space space) {
  const auto short_address = static_cast<uint32_t>(address);
  return space == Space::shared ? in_block(warp, 0, short_address, warp.block->rank)
                                : short_address;
}

uint32_t in_block(const Warp& warp, int lane, uint32_t address, uint32_t rank) {
  if (rank >= warp.cluster->blocks.size()) {
    warp.fault(lane, formatted("there is no block {} in a cluster of {}", rank,
                               warp.cluster->blocks.size()));
  }
  return address % address_map::block_stride + rank * address_map::block_stride;
}

std::span<const Opcode> mbarrier_opcodes() { return opcodes; }

}  // namespace warpmat::sim
