// atom, red and fences. Lanes take their turns in order.
#include "sim/instructions/float_steps.h"
#include "sim/instructions/instructions.h"
#include "sim/instructions/reduction.h"

namespace warpmat::sim {
namespace {

using enum Elem;
using Kind = Reduction::Kind;

constexpr Type atomic_types[] = {b16, b32, b64, {b64, 2}, u32,  s32,      u64,
                                 s64, f32, f64, f16,      bf16, {f16, 2}, {bf16, 2}};

template <class T>
T combine_floats(const Reduction& how, T a, T b) {
  return how.kind == Kind::add ? with_canonical_nan(a + b)
                               : float_extreme(a, b, how.kind == Kind::max, how.nan_wins);
}

uint64_t apply_to_floats(const Reduction& how, uint64_t old, uint64_t b, bool flushes) {
  const Type type = how.type;
  if (type == f64)
    return to_stored(combine_floats(how, from_stored<double>(old), from_stored<double>(b)));
  if (type == f32) {
    const auto flush = [&](float a) {
      return flushes && !std::isnormal(a) && std::isfinite(a) ? a * 0 : a;
    };
    return as_bits(flush(combine_floats(how, flush(as_float(old)), flush(as_float(b)))));
  }
  const Format format(type.elem);
  const auto half = [&](int shift) {
    return format.encode(
               combine_floats(how, format.decode(old >> shift), format.decode(b >> shift)))
           << shift;
  };
  return half(0) | half(16);
}

struct Atomic {
  Address address;
  Reduction reduction;
  int count = 1;
  std::array<Slot, 8> results, operands, replacements;

  void operator()(Warp& warp) const {
    const StrongAccess ordered(warp, address);
    Memory memory(warp, address.space);
    memory.as_whole_warp();
    for (const int lane : LanesOf{warp.active}) update(warp, memory, lane);
  }

  void update(Warp& warp, Memory& memory, int lane) const {
    const uint32_t each = reduction.type.bytes(), size = each * count;
    const uint64_t at = address.in(warp, lane);
    const std::byte* const place = memory.bytes_at(lane, at, size, size, true);
    std::array<uint64_t, 8> old{};
    std::array<std::byte, 64> fresh{};
    bool all_match = true;
    for (int i = 0; i < count; ++i) {
      std::memcpy(&old[i], place + i * each, each);
      const uint64_t b = warp.get(operands[i], lane);
      const uint64_t value = reduction.apply(old[i], b, warp.get(replacements[i], lane),
                                             memory.region().space == Space::global);
      std::memcpy(&fresh[i * each], &value, each);
      all_match &= old[i] == b;
    }
    const bool wide_cas_fails = reduction.kind == Kind::cas && count > 1 && !all_match;
    if (!wide_cas_fails && std::memcmp(place, fresh.data(), size) != 0) {
      memory.write(lane, at, fresh.data(), size);
      ++warp.cluster->changes;
    }
    for (int i = 0; i < count; ++i) warp.set(results[i], lane, old[i]);
  }
};

void decode_atomic(Instruction& in) {
  in.take_cache_hints();
  in.take_ordering();
  in.take("noftz");
  const size_t first = in.name == "atom" ? 1 : 0;
  Atomic atomic{.address = in.address(first, in.take_space()),
                .reduction = {Reduction::take_kind(in), in.take_type(atomic_types)},
                .count = in.take_vector()};
  const Type type = atomic.reduction.type;
  if (atomic.count * type.bytes() > 16) in.not_covered();
  const auto slots = [&](size_t index) {
    std::array<Slot, 8> list;
    if (type.bits() == 128) {
      std::ranges::copy(in.halves(in.operand(index)), list.begin());
      return list;
    }
    for (int i = 0; i < atomic.count; ++i) {
      const Operand& item = in.items(in.operand(index), atomic.count)[i];
      list[i] = index == 0 ? in.result(item, type) : in.source(item, type);
    }
    return list;
  };
  atomic.results.fill(in.build.temporary());
  if (first > 0) atomic.results = slots(0);
  atomic.operands = slots(first + 1);
  atomic.replacements = atomic.reduction.kind == Kind::cas ? slots(first + 2) : atomic.operands;
  if (type.bits() == 128) {
    atomic.reduction.type = b64;
    atomic.count = 2;
  }
  in.build.emit(atomic);
}

/// Memory is sequentially consistent here, so only the race check has a use for a fence.
void decode_fence(Instruction& in) {
  const bool is_for_async_proxy = in.has("proxy") && (in.has("async") || in.has("async::generic"));
  in.take_all();
  if (is_for_async_proxy) in.build.emit([](Warp& warp) { warp.release(warp.cluster->fenced); });
}

constexpr Opcode opcodes[] = {{"atom", decode_atomic},
                              {"red", decode_atomic},
                              {"multimem.red", decode_atomic},
                              {"fence", decode_fence},
                              {"membar", decode_nothing}};

}  // namespace

Kind Reduction::take_kind(Instruction& in) {
  const std::initializer_list<std::string_view> names = {"add", "min", "max", "and",  "or",
                                                         "xor", "inc", "dec", "exch", "cas"};
  return static_cast<Kind>(std::ranges::find(names, in.take_one(names)) - names.begin());
}

uint64_t Reduction::apply(uint64_t old, uint64_t b, uint64_t c, bool flushes) const {
  if (is_float(type.elem) && kind <= Kind::max) return apply_to_floats(*this, old, b, flushes);
  const int above = 64 - type.bits();
  b = b << above >> above;
  const bool is_lower = is_signed(type)
                            ? static_cast<int64_t>(old << above) < static_cast<int64_t>(b << above)
                            : old < b;
  switch (kind) {
    case Kind::add: return old + b;
    case Kind::min: return is_lower ? old : b;
    case Kind::max: return is_lower ? b : old;
    case Kind::bit_and: return old & b;
    case Kind::bit_or: return old | b;
    case Kind::bit_xor: return old ^ b;
    case Kind::inc: return old >= b ? 0 : old + 1;
    case Kind::dec: return old == 0 || old > b ? b : old - 1;
    case Kind::exch: return b;
    case Kind::cas: return old == b ? c : old;
  }
  return old;
}

void Reduction::update(std::byte* place, uint64_t b, bool flushes) const {
  uint64_t value = 0;
  std::memcpy(&value, place, type.bytes());
  value = apply(value, b, 0, flushes);
  std::memcpy(place, &value, type.bytes());
}

std::span<const Opcode> atomic_opcodes() { return opcodes; }

}  // namespace warpmat::sim
