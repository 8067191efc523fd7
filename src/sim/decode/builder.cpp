#include "sim/decode/builder.h"

#include <algorithm>

#include "support/error.h"

namespace warpmat::sim {
namespace {

constexpr size_t most_row_bytes = size_t{1} << 28;

Slot slot_at(size_t offset, bool is_constant, bool is_wide, const Program& program) {
  if (offset >= most_row_bytes) {
    fail({program.module->file}, "the kernel's registers take more than {} MiB for each warp",
         most_row_bytes >> 20);
  }
  return {static_cast<uint32_t>(offset), is_constant, is_wide};
}

}  // namespace

Slot Builder::new_register(bool is_wide) {
  const Slot slot = slot_at(program.register_bytes, false, is_wide, program);
  program.register_bytes += program.target.wave * (is_wide ? 8 : 4);
  return slot;
}

Slot Builder::temporary(bool is_wide) {
  std::vector<Slot>& pool = temporaries_[is_wide];
  if (temporaries_used_[is_wide] == pool.size()) pool.push_back(new_register(is_wide));
  return pool[temporaries_used_[is_wide]++];
}

Slot Builder::constant(uint64_t value, bool is_wide) {
  const auto [found, is_new] = constants_[is_wide].try_emplace(value);
  if (!is_new) return found->second;
  const int lanes = program.target.wave;
  const Slot slot = slot_at(program.constants.size(), true, is_wide, program);
  program.constants.resize(slot.offset + lanes * (is_wide ? 8 : 4));
  std::byte* const row = program.constants.data() + slot.offset;
  if (is_wide) {
    std::fill_n(reinterpret_cast<uint64_t*>(row), lanes, value);
  } else {
    std::fill_n(reinterpret_cast<uint32_t*>(row), lanes, value);
  }
  return found->second = slot;
}

void Builder::begin(uint32_t site, Guard guard, Slot predicate) {
  if (site != next_.site) temporaries_used_[0] = temporaries_used_[1] = 0;
  next_ = {.site = site, .predicate = predicate, .guard = guard};
  last_result_ = nullptr;
}

void Builder::emit_flow(Flow flow, uint32_t target) {
  Step& step = program.steps.emplace_back(next_);
  step.flow = flow;
  step.target = target;
  last_result_ = nullptr;
}

void Builder::own(void* state, void (*destroy)(void*)) {
  program.states.emplace_back(state, destroy);
}

void Builder::add_step(Run run, const void* state, Flow flow) {
  emit_flow(flow);
  program.steps.back().run = run;
  program.steps.back().state = state;
}

void Builder::move(Slot to, Slot from) {
  if (last_result_ == nullptr || *last_result_ != from) copy(from);
  *std::exchange(last_result_, nullptr) = to;
}

Slot Builder::copy(Slot value) {
  return value.is_wide ? map([](uint64_t a) { return a; }, value)
                       : map([](uint32_t a) { return a; }, value);
}

Slot Builder::resize(Slot value, int bits, bool is_signed, bool to_wide) {
  if (value.is_wide) {
    if (bits == 64 && to_wide) return value;
    value = map([](uint64_t a) { return static_cast<uint32_t>(a); }, value);
  }
  if (bits < 32) {
    const int above = 32 - bits;
    value = is_signed ? map([=](int32_t a) { return a << above >> above; }, value)
                      : both(value, constant(~0U >> above));
  }
  if (!to_wide) return value;
  return is_signed ? map([](int32_t a) -> int64_t { return a; }, value)
                   : map([](uint32_t a) -> uint64_t { return a; }, value);
}

Slot Builder::sum(Slot a, Slot b) {
  return a.is_wide ? map([](uint64_t x, uint64_t y) { return x + y; }, a, b)
                   : map([](uint32_t x, uint32_t y) { return x + y; }, a, b);
}

Slot Builder::both(Slot a, Slot b) {
  return a.is_wide ? map([](uint64_t x, uint64_t y) { return x & y; }, a, b)
                   : map([](uint32_t x, uint32_t y) { return x & y; }, a, b);
}

Slot Builder::either(Slot a, Slot b) {
  return a.is_wide ? map([](uint64_t x, uint64_t y) { return x | y; }, a, b)
                   : map([](uint32_t x, uint32_t y) { return x | y; }, a, b);
}

Slot Builder::differ(Slot a, Slot b) {
  return a.is_wide ? map([](uint64_t x, uint64_t y) { return x ^ y; }, a, b)
                   : map([](uint32_t x, uint32_t y) { return x ^ y; }, a, b);
}

Slot Builder::shift_down(Slot value, int bits) {
  if (value.is_wide)
    return map([=](uint64_t a) { return static_cast<uint32_t>(a >> bits); }, value);
  return bits == 0 ? value : map([=](uint32_t a) { return a >> bits; }, value);
}

Slot Builder::join(Slot low, Slot high, int bits) {
  if (bits == 32)
    return map([](uint32_t a, uint32_t b) { return uint64_t{b} << 32 | a; }, low, high);
  return map([=](uint32_t a, uint32_t b) { return b << bits | (a & ((1U << bits) - 1)); }, low,
             high);
}

Slot Builder::select(Slot predicate, Slot if_true, Slot if_false) {
  const auto of = [&]<class T>(T) {
    return map([](uint32_t p, T a, T b) { return p != 0 ? a : b; }, predicate, if_true, if_false);
  };
  return if_true.is_wide ? of(uint64_t{}) : of(uint32_t{});
}

}  // namespace warpmat::sim
