// cp.async, st.async and red.async. The bytes move at once. What is asynchronous is who may look at
// them, and the race check holds kernels to that.
#include "sim/instructions/instructions.h"
#include "sim/instructions/mbarrier.h"
#include "sim/instructions/reduction.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

template <uint32_t size>
struct Copy {
  Address to, from;
  Slot source_size;

  void operator()(Warp& warp) const {
    Memory shared(warp, Space::shared), global(warp, Space::global);
    const AsyncQueue& queue = warp.queue(AgentKind::copy);
    shared.as_agent(queue.agent, queue.open);
    ++warp.cluster->changes;
    Mask whole = 0;
    for (const int lane : LanesOf{warp.active})
      whole |= Mask{warp.row(source_size)[lane] == size} << lane;
    Places places;
    global.read(from, whole, size, places);

    std::array<std::array<std::byte, size>, most_lanes> padded;
    for (const int lane : LanesOf{warp.active & ~whole}) {
      const uint32_t wanted = warp.row(source_size)[lane];
      if (wanted > size) {
        warp.fault(lane,
                   formatted("the source's size is {}, and the copy's only {}", wanted, size));
      }
      padded[lane] = {};
      places[lane] = padded[lane].data();
      if (wanted == 0) continue;
      std::memcpy(&padded[lane], global.bytes_at(lane, from.in(warp, lane), wanted, size, false),
                  wanted);
    }
    shared.write<size>(to, warp.active, places);
  }
};

void decode_copy(Instruction& in) {
  in.take_cache_hints();
  in.take_one({"shared", "shared::cta"});
  in.take_one({"global"});
  const Address to = in.address(0, Space::shared), from = in.address(1, Space::global);
  const uint64_t size = in.immediate(in.operand(2));
  Slot source_size = in.build.constant(size);
  if (in.operand_count() > 3) {
    const Symbol* symbol = in.find(in.operand(3));
    const bool is_predicate =
        symbol != nullptr && symbol->kind == Symbol::Kind::reg && symbol->index == 1;
    source_size = is_predicate
                      ? in.build.select(in.source(3, pred), in.build.constant(0), source_size)
                      : in.source(3, u32);
  }
  switch (size) {
    case 4: in.build.emit(Copy<4>{to, from, source_size}); break;
    case 8: in.build.emit(Copy<8>{to, from, source_size}); break;
    case 16: in.build.emit(Copy<16>{to, from, source_size}); break;
    default: in.reject(in.operand(2).at, "cp.async copies 4, 8 or 16 bytes");
  }
}

template <AgentKind kind>
void decode_commit(Instruction& in) {
  in.build.emit([](Warp& warp) { warp.commit(kind); });
}

template <AgentKind kind>
void decode_wait(Instruction& in) {
  in.take("read");
  in.build.emit(
      [pending = in.immediate(in.operand(0))](Warp& warp) { warp.wait_for_groups(kind, pending); });
}

void decode_wait_all(Instruction& in) {
  decode_commit<AgentKind::copy>(in);
  in.build.emit([](Warp& warp) { warp.wait_for_groups(AgentKind::copy, 0); });
}

void decode_remote_store(Instruction& in) {
  in.take_ordering();
  in.take_one({"mbarrier::complete_tx::bytes"});
  const Space space = in.take_space();
  const int count = in.take_vector();
  const Reduction reduction{in.name == "st" ? Reduction::Kind::exch : Reduction::take_kind(in),
                            in.take_type({b32, b64, u32, u64, s32, s64, f32, f64})};
  const uint32_t each = reduction.type.bytes();
  std::vector<Slot> values;
  for (const Operand& item : in.items(in.operand(1), count))
    values.push_back(in.source(item, reduction.type));
  in.build.emit([=, to = in.address(0, space), signal = in.address(2, space)](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      const MbarrierUse barrier(warp, lane, signal.in(warp, lane), space);
      Memory memory(warp, space);
      barrier.track(memory);
      std::byte* const place =
          memory.bytes_at(lane, to.in(warp, lane), count * each, count * each, true);
      for (int i = 0; i < count; ++i) {
        const uint64_t value = warp.get(values[i], lane);
        if (reduction.kind == Reduction::Kind::exch) {
          memory.write(lane, to.in(warp, lane) + i * each, &value, each);
        } else {
          reduction.update(place + i * each, value, false);
        }
      }
      barrier.expect_bytes(-int64_t{count} * each);
    }
  });
}

/// Clusters run in order and one is never handed to another, so every attempt fails, as it may on
/// a GPU. The answer is sixteen zeros.
void decode_try_cancel(Instruction& in) {
  in.take_one({"mbarrier::complete_tx::bytes"});
  in.take_one({"b128"});
  const Space space = in.take_space();
  in.build.emit([=, to_all = in.take("multicast::cluster::all"), to = in.address(0, space),
                 signal = in.address(1, space)](Warp& warp) {
    constexpr std::array<std::byte, 16> refusal{};
    const Mask ranks =
        to_all ? first_lanes(warp.cluster->blocks.size()) : lane_bit(warp.block->rank);
    for (const int lane : LanesOf{warp.active}) {
      for (const int rank : LanesOf{ranks}) {
        const MbarrierUse barrier(warp, lane, in_block(warp, lane, signal.in(warp, lane), rank),
                                  Space::cluster);
        Memory memory(warp, Space::cluster);
        barrier.track(memory);
        memory.write(lane, in_block(warp, lane, to.in(warp, lane), rank), &refusal, sizeof refusal);
        barrier.expect_bytes(-std::ssize(refusal));
      }
    }
  });
}

void decode_query_cancel(Instruction& in) {
  const bool is_test = in.take_one({"is_canceled", "get_first_ctaid", "get_first_ctaid::x",
                                    "get_first_ctaid::y", "get_first_ctaid::z"}) == "is_canceled";
  const Type type = in.take_type({is_test ? pred : b32});
  in.take_one({"b128"});
  in.halves(in.operand(1));
  for (const Operand& item : in.items(in.operand(0), in.take_vector())) {
    in.assign(item, type, in.build.constant(0));
  }
}

constexpr Opcode opcodes[] = {
    {"cp.async", decode_copy},
    {"cp.async.commit_group", decode_commit<AgentKind::copy>},
    {"cp.async.wait_group", decode_wait<AgentKind::copy>},
    {"cp.async.wait_all", decode_wait_all},
    {"cp.async.bulk.commit_group", decode_commit<AgentKind::bulk_copy>},
    {"cp.async.bulk.wait_group", decode_wait<AgentKind::bulk_copy>},
    {"clusterlaunchcontrol.try_cancel.async", decode_try_cancel},
    {"clusterlaunchcontrol.query_cancel", decode_query_cancel},
    {"st.async", decode_remote_store},
    {"red.async", decode_remote_store},
};

}  // namespace

std::span<const Opcode> async_copy_opcodes() { return opcodes; }

}  // namespace warpmat::sim
