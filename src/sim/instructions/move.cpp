// Moves between registers and memory, and conversions of addresses.
#include "sim/instructions/instructions.h"
#include "sim/instructions/reduction.h"
#include "sim/machine/address_map.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;
using namespace address_map;

constexpr Type b128{b64, 2};

void move_128_bits(Instruction& in) {
  const Operand &to = in.operand(0), &from = in.operand(1);
  const auto halves = [&](const Operand& operand, bool is_result) {
    if (operand.kind != Operand::Kind::list) return in.halves(operand);
    const std::span parts = in.items(operand, 2);
    const auto half = [&](int i) {
      return is_result ? in.result(parts[i], b64) : in.source(parts[i], b64);
    };
    return std::array{half(0), half(1)};
  };
  const std::array results = halves(to, true), sources = halves(from, false);
  for (const int i : {0, 1}) in.build.move(results[i], sources[i]);
}

void decode_mov(Instruction& in) {
  Builder& build = in.build;
  const Type type = in.take_type();
  if (type == b128) return move_128_bits(in);
  const Operand &to = in.operand(0), &from = in.operand(1);
  const size_t count = std::max(to.items.size(), from.items.size());
  if (count < 2) return in.assign(type, in.source(from, type));

  const int bits = type.bits() / static_cast<int>(count);
  if (!one_of(count, 2U, 4U) || bits < 8) in.not_covered();
  const Type part = bits == 8 ? b8 : bits == 16 ? b16 : b32;
  if (to.kind == Operand::Kind::list) {
    const Slot whole = in.source(from, type);
    // The lowest part goes last, since it may take over the place of the whole.
    for (size_t i = count; i-- > 0;) {
      in.assign(in.items(to, count)[i], part, build.shift_down(whole, static_cast<int>(i) * bits));
    }
    return;
  }
  const std::span parts = in.items(from, count);
  const auto pair = [&](size_t i) {
    return build.join(in.source(parts[i], part), in.source(parts[i + 1], part), bits);
  };
  in.assign(type, count == 2 ? pair(0) : build.join(pair(0), pair(2), 2 * bits));
}

template <class T>
[[gnu::always_inline]] inline T element_at(const std::byte* bytes, int index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

/// What ld and st move for each lane: `count` registers of the C++ type `T`.
struct Transfer {
  Address address;
  std::array<Slot, 8> slots;
};

template <class T, int count>
struct Load : Transfer {
  void operator()(Warp& warp) const {
    Places places;
    Memory(warp, address.space).read(address, warp.active, count * sizeof(T), places);
    std::array<Stored<T>*, count> rows;
    for (int i = 0; i < count; ++i) rows[i] = warp.row<Stored<T>>(slots[i]);
    for_each_lane(warp.active, [&](int lane) {
      for (int i = 0; i < count; ++i) rows[i][lane] = element_at<T>(places[lane], i);
    });
  }
};

template <class T, int count>
struct Store : Transfer {
  void operator()(Warp& warp) const {
    std::array<const Stored<T>*, count> rows;
    for (int i = 0; i < count; ++i) rows[i] = warp.row<Stored<T>>(slots[i]);
    std::array<std::array<T, count>, most_lanes> values;
    Places places;
    for (const int lane : LanesOf{warp.active}) {
      for (int i = 0; i < count; ++i) values[lane][i] = rows[i][lane];
      places[lane] = reinterpret_cast<const std::byte*>(&values[lane]);
    }
    Memory(warp, address.space).write<count * sizeof(T)>(address, warp.active, places);
    ++warp.cluster->changes;
  }
};

template <class Plain>
struct Strong : Plain {
  void operator()(Warp& warp) const {
    const StrongAccess ordered(warp, this->address);
    Plain::operator()(warp);
  }
};

template <template <class, int> class Access, class T, int count = 1>
void emit_transfer(Instruction& in, const Transfer& transfer, int registers, bool is_strong) {
  if constexpr (count * sizeof(T) > 32 || count > 8) {
    in.not_covered();
  } else if (count < registers) {
    emit_transfer<Access, T, 2 * count>(in, transfer, registers, is_strong);
  } else if (is_strong) {
    in.build.emit(Strong<Access<T, count>>{{transfer}});
  } else {
    in.build.emit(Access<T, count>{transfer});
  }
}

template <template <class, int> class Access>
void emit_transfer(Instruction& in, const Transfer& transfer, int bits, int registers,
                   bool is_strong) {
  switch (bits) {
    case 8: return emit_transfer<Access, uint8_t>(in, transfer, registers, is_strong);
    case 16: return emit_transfer<Access, uint16_t>(in, transfer, registers, is_strong);
    case 32: return emit_transfer<Access, uint32_t>(in, transfer, registers, is_strong);
    case 64: return emit_transfer<Access, uint64_t>(in, transfer, registers, is_strong);
    default: in.not_covered();
  }
}

template <template <class, int> class Access>
void decode_transfer(Instruction& in) {
  constexpr bool loads = std::is_same_v<Access<uint8_t, 1>, Load<uint8_t, 1>>;
  in.take_cache_hints();
  const bool is_strong = in.take_ordering();
  const int registers = in.take_vector();
  const Type type = in.take_type();
  Transfer transfer{.address = in.address(loads ? 1 : 0, in.take_space())};
  const std::span values = in.items(in.operand(loads ? 0 : 1), registers);
  if (type == b128 && registers == 1) {
    std::ranges::copy(in.halves(values[0]), transfer.slots.begin());
    return emit_transfer<Access>(in, transfer, 64, 2, is_strong);
  }
  const auto slot = [&](int i) {
    return loads ? in.result(values[i], type) : in.source(values[i], type);
  };
  if (std::ranges::count(values, "_", &Operand::name) == 0) {
    for (int i = 0; i < registers; ++i) transfer.slots[i] = slot(i);
    return emit_transfer<Access>(in, transfer, type.bits(), registers, is_strong);
  }
  // The memory of an element that is written "_" is left alone, and need not exist.
  transfer.address.base = in.build.copy(transfer.address.base);
  in.build.emit([address = transfer.address, size = registers * type.bytes()](Warp& warp) {
    for (const int lane : LanesOf{warp.active}) {
      if (address.in(warp, lane) % size != 0)
        warp.fault(lane, formatted("misaligned access: a vector needs a multiple of {}", size));
    }
  });
  for (int i = 0; i < registers; ++i, transfer.address.offset += type.bytes()) {
    if (values[i].name == "_") continue;
    transfer.slots[0] = slot(i);
    emit_transfer<Access>(in, transfer, type.bits(), 1, is_strong);
  }
}

/// With one GPU, a multimem address has one place behind it, and there is nothing to reduce.
void decode_multimem_load(Instruction& in) {
  Reduction::take_kind(in);
  in.take_any({"acc::f32", "acc::f16"});
  decode_transfer<Load>(in);
}

void decode_zero_fill(Instruction& in) {
  in.take("weak");
  if (in.immediate(in.operand(2)) != 0) in.reject(in.operand(2).at, "st.bulk writes only zeros");
  const Symbol* size = in.find(in.operand(1));
  in.build.emit(
      [address = in.address(0, in.take_space()),
       bytes = in.source(1, size != nullptr && size->index == 32 ? u32 : u64)](Warp& warp) {
        constexpr uint64_t zero = 0;
        Memory memory(warp, address.space);
        memory.limit_to(only_shared);
        ++warp.cluster->changes;
        for (const int lane : LanesOf{warp.active}) {
          const uint64_t count = warp.get(bytes, lane);
          if (count % sizeof zero != 0)
            warp.fault(lane, formatted("st.bulk writes a multiple of 8 bytes, not {}", count));
          for (uint64_t done = 0; done < count; done += sizeof zero) {
            memory.write(lane, address.in(warp, lane) + done, &zero, sizeof zero);
          }
        }
      });
}

void decode_cvta(Instruction& in) {
  const bool from_generic = in.take("to");
  const Space space = in.take_space();
  const Type type = in.take_type({u64});
  if (space == Space::generic) in.not_covered();
  const Slot address = in.source(1, type);
  in.assign(type,
            space == Space::global
                ? address
                : in.build.sum(address, in.build.constant(from_generic ? -window : window, true)));
}

void decode_isspacep(Instruction& in) {
  const Space space = in.take_space();
  const auto is_in = [space](uint64_t address, uint32_t own_rank) {
    const Space found = space_of_generic(address);
    if (space == Space::shared)
      return found == Space::cluster && (address - window) / block_stride == own_rank;
    return found == space || (space == Space::global && found == Space::param);
  };
  in.assign(pred, in.build.map_each(is_in, in.source(1, u64),
                                    *in.link.special_register("%cluster_ctarank")));
}

/// mapa and getctarank, which set and read the part of an address that names a block.
void decode_rank(Instruction& in) {
  constexpr uint64_t rank_bits = 15 * block_stride;
  in.take("shared::cluster");
  const Type type = in.take_type({u32, u64});
  with_unsigned(is_wide(type), [&]<class T>(T) {
    const Slot address = in.source(1, type);
    if (in.name == "mapa") {
      const auto in_block = [](T a, uint32_t rank) -> T {
        return (a & ~rank_bits) + rank * block_stride;
      };
      in.assign(type, in.build.map_each(in_block, address, in.source(2, u32)));
    } else {
      in.assign(u32, in.build.map_each(
                         [](T a) -> uint32_t { return (a & rank_bits) / block_stride; }, address));
    }
  });
}

void decode_createpolicy(Instruction& in) {
  decode_nothing(in);
  in.assign(b64, in.build.constant(0, true));
}

constexpr Opcode opcodes[] = {
    {"mov", decode_mov},
    {"ld", decode_transfer<Load>},
    {"ldu", decode_transfer<Load>},
    {"st", decode_transfer<Store>},
    {"multimem.ld_reduce", decode_multimem_load},
    {"multimem.st", decode_transfer<Store>},
    {"st.bulk", decode_zero_fill},
    {"cvta", decode_cvta},
    {"isspacep", decode_isspacep},
    {"mapa", decode_rank},
    {"getctarank", decode_rank},
    {"createpolicy", decode_createpolicy},
    {"prefetch", decode_nothing},
    {"prefetchu", decode_nothing},
    {"applypriority", decode_nothing},
    {"discard", decode_nothing},
};

}  // namespace

std::span<const Opcode> move_opcodes() { return opcodes; }

void decode_nothing(Instruction& in) { in.take_all(); }

}  // namespace warpmat::sim
