#include "sim/decode/accumulators.h"

#include <algorithm>

#include "support/text.h"

namespace warpmat::sim {
namespace {

bool is_move(const Statement& statement) {
  return statement.opcode.starts_with("mov.") && statement.operands.size() == 2;
}
bool is_product(const Statement& statement) {
  return statement.opcode.starts_with("wgmma.mma_async") && !statement.operands.empty();
}

/// The items of a vector, or a single operand.
std::span<const Operand> parts_of(const Operand& operand) {
  return operand.items.empty() ? std::span(&operand, 1) : std::span(operand.items);
}

Time latest(const Warp& warp, std::span<const Slot> times) {
  Time found = 0;
  for (const Slot time : times) found = std::max(found, warp.row(time)[0]);
  return found;
}

}  // namespace

AccumulatorWatch::AccumulatorWatch(const Function& function, Builder& build, Linker& link)
    : build_(build) {
  std::vector<std::string_view> fresh;
  for (const Statement& statement : function.body) {
    if (!is_product(statement)) continue;
    for (const Operand& item : statement.operands[0].items) {
      if (!registers_.contains(item.name)) fresh.push_back(item.name);
      registers_[item.name].times.push_back(link.in_flight(statement));
    }
  }
  if (fresh.empty()) return;

  std::unordered_map<std::string_view, std::vector<const Operand*>> copies;
  for (const Statement& statement : function.body) {
    if (!is_move(statement)) continue;
    for (const Operand& from : parts_of(statement.operands[1]))
      copies[from.name].push_back(&statement.operands[0]);
  }
  while (!fresh.empty()) {
    const std::vector<const Operand*>& results = copies[fresh.back()];
    fresh.pop_back();
    for (const Operand* result : results) {
      for (const Operand& to : parts_of(*result)) {
        if (to.name == "_") continue;
        const auto [found, is_new] = registers_.try_emplace(to.name);
        if (is_new) fresh.push_back(to.name);
        Watched& watched = found->second;
        if (!watched.copied) watched.copied = watched.times.emplace_back(build.new_register(false));
      }
    }
  }
}

void AccumulatorWatch::pass_on(const Statement& move) const {
  std::vector<Slot> sources;
  for (const Operand& from : parts_of(move.operands[1])) {
    const auto found = registers_.find(from.name);
    if (found != registers_.end())
      std::ranges::copy(found->second.times, std::back_inserter(sources));
  }
  for (const Operand& to : parts_of(move.operands[0])) {
    const auto found = registers_.find(to.name);
    if (found == registers_.end() || !found->second.copied) continue;
    build_.emit([sources, copied = *found->second.copied](Warp& warp) {
      warp.row(copied)[0] = latest(warp, sources);
    });
  }
}

void AccumulatorWatch::check(const Statement& statement) const {
  if (registers_.empty() || is_product(statement)) return;
  if (is_move(statement)) return pass_on(statement);
  for (const Operand& operand : statement.operands) {
    for (const Operand& part : parts_of(operand)) {
      const auto found = registers_.find(part.name);
      if (found == registers_.end()) continue;
      build_.emit([name = part.name, times = found->second.times](Warp& warp) {
        if (latest(warp, times) <= warp.known.of(warp.queue(AgentKind::wgmma).agent)) return;
        warp.fault(
            -1,
            formatted("{} is used before wgmma.wait_group has waited for the wgmma that writes it",
                      name));
      });
    }
  }
}

}  // namespace warpmat::sim
