// Shuffles, votes and the other instructions through which the lanes of a warp talk.
#include <algorithm>

#include "sim/instructions/exchange.h"
#include "sim/instructions/float_steps.h"
#include "sim/instructions/instructions.h"
#include "sim/instructions/reduction.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;
using Values = Exchange::Values;

void read_operands(const Warp& warp, const Exchange& exchange, Mask lanes, Values& values) {
  const auto read = [&](const std::optional<Slot>& slot, auto& into) {
    if (!slot) return;
    with_unsigned(slot->is_wide, [&]<class T>(T) {
      for_each_lane(lanes, [&, row = warp.row<T>(*slot)](int lane) { into[lane] = row[lane]; });
    });
  };
  read(exchange.members, values.members);
  read(exchange.a, values.a);
  read(exchange.b, values.b);
  read(exchange.c, values.c);
}

void write_results(const Warp& warp, const Exchange& exchange, Mask lanes, const Values& values) {
  const auto write = [&](const std::optional<Slot>& slot, const auto& from) {
    if (!slot) return;
    for_each_lane(lanes, [&, row = warp.row(*slot)](int lane) { row[lane] = from[lane]; });
  };
  write(exchange.result, values.result);
  write(exchange.predicate, values.predicate);
}

/// Of the lanes that have come, those whose members all have.
Mask ready_lanes(const Warp& warp, Mask present, const Values& values) {
  Mask ready = 0;
  for (Mask rest = present; rest != 0;) {
    const int first = std::countr_zero(rest);
    const uint32_t members = values.members[first];
    uint32_t agreeing = 0;
    for (const int lane : LanesOf{rest})
      agreeing |= values.members[lane] == members ? 1U << lane : 0;
    if (const Mask outsiders = agreeing & ~Mask{members}; outsiders != 0) {
      warp.fault(
          std::countr_zero(outsiders),
          formatted("the member mask {:#010x} leaves out a lane that executes this", members));
    }
    if (agreeing == (members & warp.alive)) ready |= agreeing;
    rest &= ~agreeing;
  }
  return ready;
}

/// An exchange whose last operand is its member mask.
Exchange synchronising(Instruction& in) {
  in.take_one({"sync"});
  return {.opcode = in.statement.opcode,
          .members = in.source(std::max<size_t>(in.operand_count(), 1) - 1, b32)};
}

void take_results(Instruction& in, Exchange& exchange) {
  const auto [result, predicate] = in.result_pair();
  exchange.result = in.result(*result, b32);
  if (predicate != nullptr) exchange.predicate = in.result(*predicate, pred);
}

/// `mode` is the first letter of up, down, bfly or idx.
template <char mode>
[[gnu::always_inline]] inline void shuffle_lanes(Warp& /*warp*/, Mask lanes, Values& values) {
  std::array<int, 32> sources;
  for_each_lane(lanes, [&](int lane) {
    const auto b = static_cast<int>(values.b[lane] % 32),
               c = static_cast<int>(values.c[lane] % 0x2000);
    const int segment = c >> 8, start = lane & segment, limit = start | (c & 31 & ~segment);
    const int from = mode == 'u'   ? lane - b
                     : mode == 'd' ? lane + b
                     : mode == 'b' ? lane ^ b
                                   : start | (b & ~segment);
    const bool is_inside = mode == 'u' ? from >= limit : from <= limit;
    // What a lane that takes no part would give is undefined.
    const bool takes_part = (static_cast<uint32_t>(lanes) >> (from & 31) & 1) != 0;
    sources[lane] = is_inside && takes_part ? from : lane;
    values.predicate[lane] = is_inside ? 1 : 0;
  });
  for (const int lane : LanesOf{lanes}) values.result[lane] = values.a[sources[lane]];
}

template <char mode>
constexpr auto shuffler = compiled_for<shuffle_lanes<mode>, Warp&, Mask, Values&>;

void decode_shfl(Instruction& in) {
  Exchange shuffle = synchronising(in);
  const char mode = in.take_one({"up", "down", "bfly", "idx"})[0];
  shuffle.a = in.source(1, in.take_type({b32}));
  shuffle.b = in.source(2, b32);
  shuffle.c = in.source(3, b32);
  take_results(in, shuffle);
  const HostVectors vectors = in.build.vectors;
  shuffle.trade = mode == 'u'   ? shuffler<'u'>(vectors)
                  : mode == 'd' ? shuffler<'d'>(vectors)
                  : mode == 'b' ? shuffler<'b'>(vectors)
                                : shuffler<'i'>(vectors);
  in.build.emit(std::move(shuffle), Flow::control);
}

/// The members of `lane` whose operand is `value`.
uint32_t members_with(const Values& values, Mask lanes, int lane, uint64_t value) {
  uint32_t found = 0;
  for (const int other : LanesOf{lanes & values.members[lane]})
    found |= values.a[other] == value ? 1U << other : 0;
  return found;
}

/// Calls `compute(members)` once for each group of lanes, and gives them all its result.
template <class Compute>
void for_each_group(Mask lanes, Values& values, Compute compute) {
  while (lanes != 0) {
    const Mask group = lanes & values.members[std::countr_zero(lanes)];
    const uint32_t result = compute(group);
    for (const int lane : LanesOf{group}) values.result[lane] = result;
    lanes &= ~group;
  }
}

void decode_vote(Instruction& in) {
  Exchange vote = synchronising(in);
  const std::string_view mode = in.take_one({"all", "any", "uni", "ballot"});
  vote.a = in.source(1, pred);
  vote.result = in.result(0, in.take_type({mode == "ballot" ? b32 : pred}));
  vote.trade = [mode](Warp&, Mask lanes, Values& values) {
    for_each_group(lanes, values, [&](Mask group) -> uint32_t {
      const uint32_t ayes = members_with(values, group, std::countr_zero(group), 1);
      if (mode == "ballot") return ayes;
      return mode == "any" ? ayes != 0 : ayes == group || (mode == "uni" && ayes == 0);
    });
  };
  in.build.emit(std::move(vote), Flow::control);
}

void decode_match(Instruction& in) {
  Exchange match = synchronising(in);
  const bool of_all = in.take_one({"any", "all"}) == "all";
  match.a = in.source(1, in.take_type({b32, b64}));
  take_results(in, match);
  match.trade = [of_all](Warp&, Mask lanes, Values& values) {
    for (const int lane : LanesOf{lanes}) {
      const uint32_t same = members_with(values, lanes, lane, values.a[lane]);
      values.predicate[lane] = same == (lanes & values.members[lane]) ? 1 : 0;
      values.result[lane] = of_all && values.predicate[lane] == 0 ? 0 : same;
    }
  };
  in.build.emit(std::move(match), Flow::control);
}

void decode_redux(Instruction& in) {
  Exchange redux = synchronising(in);
  const Reduction reduction{Reduction::take_kind(in), in.take_type({u32, s32, b32, f32}),
                            in.take("NaN")};
  redux.a = in.source(1, reduction.type);
  if (in.take("abs")) redux.a = in.build.both(*redux.a, in.build.constant(~f32_sign));
  redux.result = in.result(0, b32);
  redux.trade = [=](Warp&, Mask lanes, Values& values) {
    for_each_group(lanes, values, [&](Mask group) -> uint32_t {
      uint32_t total = values.a[std::countr_zero(group)];
      for (const int lane : LanesOf{group & (group - 1)}) {
        total = reduction.apply(total, values.a[lane]);
      }
      return total;
    });
  };
  in.build.emit(std::move(redux), Flow::control);
}

void decode_elect(Instruction& in) {
  Exchange elect = synchronising(in);
  take_results(in, elect);
  elect.trade = [](Warp&, Mask lanes, Values& values) {
    for_each_group(lanes, values, [](Mask group) { return std::countr_zero(group); });
    for (const int lane : LanesOf{lanes})
      values.predicate[lane] = values.result[lane] == static_cast<uint32_t>(lane);
  };
  in.build.emit(std::move(elect), Flow::control);
}

void decode_warp_barrier(Instruction& in) {
  Exchange barrier = synchronising(in);
  barrier.trade = [](Warp&, Mask, Values&) {};
  in.build.emit(std::move(barrier), Flow::control);
}

void decode_activemask(Instruction& in) {
  in.build.emit([result = in.result(0, in.take_type({b32, b64}))](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) warp.set(result, lane, warp.active);
  });
}

constexpr Opcode opcodes[] = {{"shfl", decode_shfl},
                              {"vote", decode_vote},
                              {"match", decode_match},
                              {"redux", decode_redux},
                              {"elect", decode_elect},
                              {"bar.warp", decode_warp_barrier},
                              {"activemask", decode_activemask}};

}  // namespace

void Exchange::operator()(Warp& warp) const {
  const auto takes_part = [&](const Path& path) {
    return path.exchange != nullptr && path.exchange->opcode == opcode;
  };
  Values values;
  Mask present = warp.active;
  read_operands(warp, *this, warp.active, values);
  std::vector<Path> waiting;
  std::ranges::copy_if(warp.other_paths(), std::back_inserter(waiting), takes_part);
  std::erase_if(warp.other_paths(), takes_part);
  for (const Path& path : waiting) {
    read_operands(warp, *path.exchange, path.lanes, values);
    present |= path.lanes;
  }

  const Mask ready = members                 ? ready_lanes(warp, present, values)
                     : present == warp.alive ? present
                                             : 0;
  if (ready != 0) {
    warp.order_lanes();
    trade(warp, ready, values);
    write_results(warp, *this, warp.active & ready, values);
  }
  warp.divert({warp.active & ~ready, warp.here(), warp.depth(), Wait::for_lanes, false, this});
  for (Path& path : waiting) {
    write_results(warp, *path.exchange, path.lanes & ready, values);
    warp.divert({path.lanes & ready, path.step + 1, path.depth});
    path.lanes &= ~ready;
    warp.divert(path);
  }
}

std::span<const Opcode> warp_opcodes() { return opcodes; }

}  // namespace warpmat::sim
