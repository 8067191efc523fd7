// Bulk and tensor copies (TMA), which one thread starts. As with cp.async, the bytes move at once.
#include "sim/arithmetic/formats.h"
#include "sim/instructions/instructions.h"
#include "sim/instructions/mbarrier.h"
#include "sim/instructions/reduction.h"
#include "sim/instructions/tensor_box.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;
using Chunk = std::array<std::byte, chunk_bytes>;

/// Calls `move(offset in the box, offset in the counterpart, bytes there)` for each chunk of a row.
template <class Move>
void for_each_chunk(const Box& box, const Row& row, Move move) {
  const auto first = static_cast<uint32_t>(&row - box.rows.data()) * box.pitch;
  const uint32_t each = box.counterpart(chunk_bytes);
  for (uint32_t at = row.from, far = 0; at < row.to; at += chunk_bytes, far += each) {
    if (row.to - at >= chunk_bytes && each == chunk_bytes) {
      move(box.place(first + at), far, std::integral_constant<uint32_t, chunk_bytes>());
    } else {
      move(box.place(first + at), far, std::min(row.to - at, each));
    }
  }
}

void put(std::byte* to, const std::byte* from, auto bytes, const std::optional<Reduction>& how,
         bool is_global) {
  if (!how) return void(std::memcpy(to, from, bytes));
  for (uint32_t done = 0; done + how->type.bytes() <= bytes; done += how->type.bytes()) {
    uint64_t value = 0;
    std::memcpy(&value, from + done, how->type.bytes());
    how->update(to + done, value, is_global);
  }
}

/// Calls `change(chunk, its offset in the box)` for each chunk of each row.
template <class Change>
void change_chunks(const Box& box, std::byte* near, Change change) {
  for (uint32_t row = 0; row < box.bytes(); row += box.pitch) {
    for (uint32_t at = row; at < row + box.row_bytes; at += chunk_bytes) {
      Chunk chunk;
      std::memcpy(&chunk, near + box.place(at), chunk_bytes);
      chunk = change(chunk, box.place(at));
      std::memcpy(near + box.place(at), &chunk, chunk_bytes);
    }
  }
}

/// The halves of a chunk change places in every other line of shared memory, if the map says so.
Chunk flipped(const Box& box, Chunk chunk, uint32_t offset) {
  if (box.walk.atom == TensorWalk::Atom::b32_flipped && (box.start + offset) / 128 % 2 == 1)
    std::ranges::rotate(chunk, chunk.begin() + chunk_bytes / 2);
  return chunk;
}

Chunk rounded_to_tf32(Chunk chunk) {
  auto numbers = std::bit_cast<std::array<float, 4>>(chunk);
  for (float& number : numbers) {
    if (!std::isnan(number)) number = as_float(Format(tf32).encode(number));
  }
  return std::bit_cast<Chunk>(numbers);
}

/// The low six bits of each byte, side by side.
Chunk six_bits_packed(Chunk chunk) {
  __uint128_t all = 0;
  for (size_t i = chunk.size(); i-- > 0;)
    all = all << 6 | (std::to_integer<unsigned>(chunk[i]) & 63);
  return std::bit_cast<Chunk>(all);
}

struct BulkCopy {
  bool is_load = false;  ///< into shared memory
  Address shared, other;
  std::optional<TensorAccess> tensor;  ///< in place of `other` and `size`
  Slot size;
  std::optional<Address> barrier;
  std::optional<Slot> multicast, byte_mask;
  bool in_pairs = false;  ///< .cta_group::2
  std::optional<Reduction> reduction;

  void operator()(Warp& warp) const {
    ++warp.cluster->changes;
    if (reduction && !is_load) warp.cluster->wait_for_earlier();
    for (const int lane : LanesOf{warp.active}) {
      const uint32_t start = cluster_address(warp, shared.in(warp, lane), shared.space);
      Box box = tensor ? tensor->box(warp, lane, start) : plain_box(warp, lane, start);
      if (!is_load) {
        store(warp, lane, box);
      } else if (!multicast) {
        load(warp, lane, box);
      } else {
        for (const int rank : LanesOf{warp.row(*multicast)[lane] & 0xffff}) {
          box.start = in_block(warp, lane, box.start, rank);
          load(warp, lane, box);
        }
      }
    }
  }

  void load(Warp& warp, int lane, const Box& box) const {
    uint32_t signal = cluster_address(warp, barrier->in(warp, lane), shared.space);
    if (multicast) {
      const uint32_t rank = box.start / address_map::block_stride;
      signal = in_block(warp, lane, signal,
                        in_pairs ? (rank & ~1U) | (signal / address_map::block_stride & 1) : rank);
    }
    const MbarrierUse completion(warp, lane, signal, Space::cluster);
    Memory to(warp, Space::cluster), from(warp, other.space);
    completion.track(to);
    if (other.space == Space::shared) {
      completion.track(from);
      from.through_async_proxy({&warp, 1});
    }
    // Reductions into one place do not race with each other.
    std::byte* const near = reduction ? to.bytes_at(lane, box.start, box.bytes(), chunk_bytes, true)
                                      : to.write_range(lane, box.start, box.bytes());
    const auto is_cut = [&](const Row& row) { return row.to - row.from < box.row_bytes; };
    if (std::ranges::any_of(box.rows, is_cut)) {
      std::array<uint16_t, chunk_bytes / 2> filling{};
      if (box.walk.fill == TensorWalk::Fill::nan) filling.fill(outside_nan);
      change_chunks(box, near, [&](Chunk, uint32_t) { return std::bit_cast<Chunk>(filling); });
    }
    for (const Row& row : box.rows) {
      if (row.from >= row.to) continue;
      const std::byte* const far =
          from.read_range(lane, row.address, box.counterpart(row.to - row.from));
      for_each_chunk(box, row, [&](uint32_t offset, uint32_t at, auto bytes) {
        put(near + offset, far + at, bytes, reduction, false);
      });
    }
    if (box.type == tf32 || box.walk.atom == TensorWalk::Atom::b32_flipped) {
      change_chunks(box, near, [&](Chunk chunk, uint32_t offset) {
        return flipped(box, box.type == tf32 ? rounded_to_tf32(chunk) : chunk, offset);
      });
    }
    completion.expect_bytes(-std::ssize(box.rows) * box.counterpart(box.row_bytes));
  }

  void store(Warp& warp, int lane, const Box& box) const {
    Memory from(warp, Space::cluster), to(warp, Space::global);
    const AsyncQueue& queue = warp.queue(AgentKind::bulk_copy);
    from.as_agent(queue.agent, queue.open);
    from.through_async_proxy({&warp, 1});
    std::optional<Reduction> how = reduction;
    if (how && tensor) how->type = box.type == tf32 ? f32 : box.type;
    if (how && box.walk.packing != TensorWalk::Packing::none)
      warp.fault(lane, "a reduction takes no elements narrower than a byte");
    const std::byte* near = from.read_range(lane, box.start, box.bytes());
    std::vector<std::byte> changed;
    if (box.walk.is_padded() || box.walk.atom == TensorWalk::Atom::b32_flipped) {
      changed.assign(near, near + box.bytes());
      change_chunks(box, changed.data(), [&](Chunk chunk, uint32_t offset) {
        return box.walk.is_padded() ? six_bits_packed(chunk) : flipped(box, chunk, offset);
      });
      near = changed.data();
    }
    for (const Row& row : box.rows) {
      if (row.from >= row.to) continue;
      std::byte* const far = to.write_range(lane, row.address, box.counterpart(row.to - row.from));
      for_each_chunk(box, row, [&](uint32_t offset, uint32_t at, auto bytes) {
        if (!byte_mask) return put(far + at, near + offset, bytes, how, true);
        for (const int i :
             LanesOf{warp.row(*byte_mask)[lane] & first_lanes(static_cast<int>(bytes))})
          far[at + i] = near[offset + i];
      });
    }
  }

  Box plain_box(const Warp& warp, int lane, uint32_t start) const {
    const uint32_t bytes = warp.row(size)[lane];
    if (bytes % chunk_bytes != 0) {
      warp.fault(lane, formatted("a bulk copy moves a multiple of 16 bytes, not {}", bytes));
    }
    return {.start = start,
            .row_bytes = bytes,
            .pitch = bytes,
            .rows = {{0, bytes, other.in(warp, lane)}}};
  }
};

void decode_bulk_copy(Instruction& in) {
  BulkCopy copy;
  if (in.take("cp_mask")) copy.byte_mask = in.source(in.take_last_operand(), b16);
  in.take_cache_hints();
  const bool is_tensor = in.take("tensor");
  copy.is_load = in.take_one({"mbarrier::complete_tx::bytes", "bulk_group"}) != "bulk_group";
  const Space near = copy.is_load && in.take("shared::cluster") ? Space::cluster : Space::shared;
  if (near == Space::shared) in.take_one({"shared::cta"});
  const Space far = in.take("global") ? Space::global : in.take_space();
  if (far != Space::global && (far != Space::shared || !copy.is_load || is_tensor))
    in.not_covered();
  if (copy.byte_mask && (copy.is_load || is_tensor)) in.not_covered();
  const Operand& other = in.operand(copy.is_load ? 1 : 0);
  copy.shared = in.address(copy.is_load ? 0 : 1, near);
  copy.other = is_tensor ? Address{.space = far} : in.address(other, far);

  size_t next = 2;
  if (!is_tensor) copy.size = in.source(next++, u32);
  if (copy.is_load) copy.barrier = in.address(next++, near);
  if (is_tensor) {
    copy.tensor.emplace(in, other, copy.is_load, next);
    copy.in_pairs = in.take_any({"cta_group::1", "cta_group::2"}) == "cta_group::2";
  }
  if (in.take("multicast::cluster")) copy.multicast = in.source(next++, b16);
  if (in.take("reduce")) {
    in.take("noftz");
    copy.reduction = {
        Reduction::take_kind(in),
        is_tensor ? b32 : in.take_type({f16, bf16, b32, u32, s32, b64, u64, s64, f32, f64})};
  }
  in.build.emit(std::move(copy));
}

void decode_reducing_copy(Instruction& in) {
  in.take_one({"async"});
  in.take_one({"bulk"});
  decode_bulk_copy(in);
}

constexpr Opcode opcodes[] = {
    {"cp.async.bulk", decode_bulk_copy},
    {"cp", decode_reducing_copy},
    {"cp.async.bulk.prefetch", decode_nothing},
    {"multimem.cp", decode_reducing_copy},
};

}  // namespace

std::span<const Opcode> bulk_copy_opcodes() { return opcodes; }

}  // namespace warpmat::sim
