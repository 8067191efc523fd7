// The barriers of a block and of a cluster.
#include "sim/instructions/exchange.h"
#include "sim/instructions/instructions.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

/// Counts a whole warp in at one of its block's barriers. A count of 0 means every warp.
void arrive(Warp& warp, uint64_t id, uint64_t threads, Mask ayes, bool waits) {
  Block& block = *warp.block;
  if (id >= block.barriers.size()) {
    warp.fault(
        -1, formatted("there is no barrier {}; they are 0 to {}", id, block.barriers.size() - 1));
  }
  if (threads % warp.lanes != 0) {
    warp.fault(-1, formatted("a barrier counts whole warps, and {} threads are not", threads));
  }
  Barrier& barrier = block.barriers[id];
  const auto expected = static_cast<int>(threads / warp.lanes);
  const auto in_threads = [&](int warps) {
    return (warps > 0 ? warps : std::ssize(block.warps)) * warp.lanes;
  };
  if (barrier.arrived > 0 && in_threads(barrier.expected) != in_threads(expected)) {
    warp.fault(-1,
               formatted("barrier {} counts {} threads here, and {} for the warps that came before",
                         id, in_threads(expected), in_threads(barrier.expected)));
  }
  barrier.expected = expected;
  ++barrier.arrived;
  barrier.votes += std::popcount(ayes);
  barrier.voters += std::popcount(warp.alive);
  warp.release(barrier.known);
  if (waits) warp.barrier = static_cast<int>(id);
  ++warp.cluster->changes;
  block.settle_barrier(static_cast<int>(id));
}

void decode_barrier(Instruction& in) {
  in.take("cta");
  const bool is_aligned = in.take("aligned") || in.name == "bar";
  const std::string_view kind = in.take_one({"sync", "arrive", "red"});
  const bool reduces = kind == "red", waits = kind != "arrive";
  const size_t first = reduces ? 1 : 0;
  const bool has_count = in.operand_count() > (reduces ? 3 : 1);
  const Slot id = in.source(first, u32);
  const Slot count = has_count ? in.source(first + 1, u32) : in.build.constant(0);
  const Slot vote = reduces ? in.source(has_count ? 3 : 2, pred) : in.build.constant(0);

  if (is_aligned) {
    const auto together = [=](Warp& warp) {
      if (!warp.converge()) return;
      arrive(warp, warp.uniform(id, "barrier's number"), warp.uniform(count, "count of threads"),
             mask_of(warp.row(vote), warp.lanes) & warp.active, waits);
    };
    in.build.emit(together, Flow::control);
  } else {
    const auto from_anywhere = [waits](Warp& warp, Mask lanes, Exchange::Values& values) {
      Mask ayes = 0;
      for (const int lane : LanesOf{lanes}) ayes |= values.a[lane] << lane;
      arrive(warp, values.b[warp.first_active()], values.c[warp.first_active()], ayes, waits);
    };
    in.build.emit(
        Exchange{
            .opcode = in.statement.opcode, .a = vote, .b = id, .c = count, .trade = from_anywhere},
        Flow::control);
  }
  if (waits) in.build.emit([](Warp& warp) { warp.hold(); }, Flow::control);
  if (!reduces) return;

  const std::string_view operation = in.take_one({"popc", "and", "or"});
  const Slot result = in.result(0, in.take_type({operation == "popc" ? u32 : pred}));
  in.build.emit([=](Warp& warp) {
    const uint32_t ayes = warp.barrier_votes;
    const uint32_t value = operation == "popc" ? ayes
                           : operation == "or" ? ayes > 0
                                               : ayes == warp.barrier_voters;
    for (const int lane : LanesOf{warp.active}) warp.row(result)[lane] = value;
  });
}

void decode_cluster_barrier(Instruction& in) {
  in.take_ordering();
  const bool is_aligned = in.take("aligned");
  if (in.take_one({"arrive", "wait"}) == "wait") {
    const auto wait = [](Warp& warp) {
      if (warp.cluster_phase > warp.cluster->barrier.phase) return warp.stall();
      warp.acquire(warp.cluster->barrier.completed);
    };
    in.build.emit(wait, Flow::control);
    return;
  }
  const auto count_in = [](Warp& warp) {
    Cluster& cluster = *warp.cluster;
    if (warp.cluster_phase > cluster.barrier.phase) {
      warp.fault(-1, "the warp has already arrived at the cluster's barrier, and has not waited");
    }
    warp.cluster_phase = cluster.barrier.phase + 1;
    cluster.barrier.arrived += std::popcount(warp.alive);
    warp.release(cluster.barrier.arriving);
    ++cluster.changes;
    cluster.settle_barrier();
  };
  if (is_aligned) {
    in.build.emit([=](Warp& warp) { warp.converge() ? count_in(warp) : void(); }, Flow::control);
  } else {
    in.build.emit(Exchange{.opcode = in.statement.opcode,
                           .trade = [=](Warp& warp, Mask, Exchange::Values&) { count_in(warp); }},
                  Flow::control);
  }
}

constexpr Opcode opcodes[] = {{"bar", decode_barrier},
                              {"barrier", decode_barrier},
                              {"barrier.cluster", decode_cluster_barrier}};

}  // namespace

std::span<const Opcode> barrier_opcodes() { return opcodes; }

}  // namespace warpmat::sim
