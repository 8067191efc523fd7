// Bulk and tensor copies (TMA), which one thread starts. As with cp.async, the bytes move at once.
#include "sim/instructions/instructions.h"
#include "sim/instructions/mbarrier.h"
#include "sim/instructions/reduction.h"
#include "sim/machine/tensor_map.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

/// A stretch of shared memory, and the part of it that has a counterpart in other memory. The rest
/// lies outside a tensor: it is filled with zeros on the way in, and dropped on the way out.
struct Row {
  uint32_t offset;    ///< in the box
  uint32_t from, to;  ///< within the row
  uint64_t address;   ///< of the counterpart of `from`
};

/// What one lane's copy covers.
struct Box {
  uint32_t start = 0, bytes = 0, swizzle_bytes = 0;
  Elem type = b8;
  std::vector<Row> rows;

  /// Calls `move(offset in the box, offset in the counterpart, bytes)` for each chunk of a row.
  template <class Move>
  void for_each_chunk(const Row& row, Move move) const {
    for (uint32_t at = row.from; at < row.to; at += chunk_bytes) {
      const uint32_t offset = swizzled(start + row.offset + at, swizzle_bytes) - start;
      if (row.to - at >= chunk_bytes) {
        move(offset, at - row.from, std::integral_constant<uint32_t, chunk_bytes>());
      } else {
        move(offset, at - row.from, row.to - at);
      }
    }
  }
};

void put(std::byte* to, const std::byte* from, auto bytes, const std::optional<Reduction>& how,
         bool is_global) {
  if (!how) return void(std::memcpy(to, from, bytes));
  for (uint32_t done = 0; done + how->type.bytes() <= bytes; done += how->type.bytes()) {
    uint64_t value = 0;
    std::memcpy(&value, from + done, how->type.bytes());
    how->update(to + done, value, is_global);
  }
}

TensorDescriptor read_descriptor(Warp& warp, int lane, uint64_t address) {
  TensorDescriptor map;
  Memory memory(warp, Space::generic);
  std::memcpy(&map, memory.bytes_at(lane, address, sizeof map, 64, false), sizeof map);
  const auto is_box = [](uint32_t size) { return size >= 1 && size <= 256; };
  if (map.mark != TensorDescriptor::expected_mark ||
      map.rank - 1 >= TensorDescriptor::most_dimensions || map.type > f64 || bits(map.type) < 8 ||
      !one_of(map.swizzle_bytes, 0U, 32U, 64U, 128U) ||
      !std::all_of(map.box.begin(), map.box.begin() + map.rank, is_box) ||
      map.box[0] * bits(map.type) % 128 != 0) {
    warp.fault(lane, "this is not a valid tensor map",
               {{.message = "pass one as FILE.npy:box=ROWSxCOLUMNS:swizzle=BYTES"}});
  }
  return map;
}

struct BulkCopy {
  bool is_load = false;   ///< into shared memory
  Address shared, other;  ///< `other` is a tensor map if there are coordinates
  std::vector<Slot> coordinates;
  Slot size;
  std::optional<Address> barrier;
  std::optional<Slot> multicast, byte_mask;
  bool by_rows = false;   ///< .gather4 and .scatter4: the coordinates are a column and four rows
  bool in_pairs = false;  ///< .cta_group::2
  std::optional<Reduction> reduction;

  void operator()(Warp& warp) const {
    ++warp.cluster->changes;
    if (reduction && !is_load) warp.cluster->wait_for_earlier();
    for (const int lane : LanesOf{warp.active}) {
      Box box = coordinates.empty() ? plain_box(warp, lane) : tensor_box(warp, lane);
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
    Memory to(warp, Space::cluster), from(warp, coordinates.empty() ? other.space : Space::global);
    completion.track(to);
    if (other.space == Space::shared) {
      completion.track(from);
      from.through_async_proxy({&warp, 1});
    }
    // Reductions into one place do not race with each other.
    std::byte* const near = reduction ? to.bytes_at(lane, box.start, box.bytes, chunk_bytes, true)
                                      : to.write_range(lane, box.start, box.bytes);
    if (!coordinates.empty()) std::fill_n(near, box.bytes, std::byte{0});
    for (const Row& row : box.rows) {
      const std::byte* const far = from.read_range(lane, row.address, row.to - row.from);
      box.for_each_chunk(row, [&](uint32_t offset, uint32_t at, auto bytes) {
        put(near + offset, far + at, bytes, reduction, false);
      });
    }
    completion.expect_bytes(-int64_t{box.bytes});
  }

  void store(Warp& warp, int lane, const Box& box) const {
    Memory from(warp, Space::cluster), to(warp, Space::global);
    const AsyncQueue& queue = warp.queue(AgentKind::bulk_copy);
    from.as_agent(queue.agent, queue.open);
    from.through_async_proxy({&warp, 1});
    std::optional<Reduction> how = reduction;
    if (how && !coordinates.empty()) how->type = box.type == tf32 ? f32 : box.type;
    const std::byte* const near = from.read_range(lane, box.start, box.bytes);
    for (const Row& row : box.rows) {
      std::byte* const far = to.write_range(lane, row.address, row.to - row.from);
      box.for_each_chunk(row, [&](uint32_t offset, uint32_t at, auto bytes) {
        if (!byte_mask) return put(far + at, near + offset, bytes, how, true);
        for (const int i :
             LanesOf{warp.row(*byte_mask)[lane] & first_lanes(static_cast<int>(bytes))})
          far[at + i] = near[offset + i];
      });
    }
  }

  Box plain_box(const Warp& warp, int lane) const {
    Box box{cluster_address(warp, shared.in(warp, lane), shared.space), warp.row(size)[lane]};
    if (box.bytes % chunk_bytes != 0) {
      warp.fault(lane, formatted("a bulk copy moves a multiple of 16 bytes, not {}", box.bytes));
    }
    if (box.bytes > 0) box.rows.push_back({0, 0, box.bytes, other.in(warp, lane)});
    return box;
  }

  Box tensor_box(Warp& warp, int lane) const {
    const TensorDescriptor map = read_descriptor(warp, lane, other.in(warp, lane));
    const auto origin = [&](size_t axis) -> int64_t {
      return warp.row<int32_t>(coordinates[axis])[lane];
    };
    const int64_t each = bits(map.type) / 8, row_bytes = map.box[0] * each, left = origin(0) * each;
    const uint32_t start = cluster_address(warp, shared.in(warp, lane), shared.space);
    const size_t rank = by_rows ? 2 : coordinates.size();
    if (rank != map.rank) {
      warp.fault(lane,
                 formatted("the copy has {} dimensions, and its tensor map {}", rank, map.rank));
    }
    if (by_rows && map.box[1] != 1) warp.fault(lane, "to gather or scatter rows, the box has one");
    if (start % 128 != 0) {
      warp.fault(lane, "misaligned box: in shared memory it starts at a multiple of 128 bytes");
    }
    if (left % chunk_bytes != 0) {
      warp.fault(lane, "misaligned box: in the tensor its rows start at a multiple of 16 bytes");
    }
    if (map.swizzle_bytes != 0 && map.swizzle_bytes != row_bytes) {
      warp.fault(lane,
                 formatted("the simulator does not cover rows of {} bytes under a swizzle of {}",
                           row_bytes, map.swizzle_bytes));
    }

    uint64_t rows = by_rows ? 4 : 1;
    for (size_t axis = 1; axis < rank; ++axis) rows *= map.box[axis];
    Memory(warp, Space::cluster).reach(lane, start, rows * row_bytes, 1, is_load);
    Box box{start, static_cast<uint32_t>(rows * row_bytes), map.swizzle_bytes, map.type};
    const auto from = static_cast<uint32_t>(std::clamp<int64_t>(-left, 0, row_bytes));
    const auto to =
        static_cast<uint32_t>(std::clamp<int64_t>(map.sizes[0] * each - left, 0, row_bytes));
    box.rows.reserve(rows);
    for (uint32_t row = 0; row < rows; ++row) {
      uint64_t address = map.address + left + from;
      bool is_inside = from < to;
      for (uint32_t axis = 1, rest = row; axis < rank; rest /= map.box[axis++]) {
        const uint64_t at = by_rows ? origin(1 + row) : origin(axis) + rest % map.box[axis];
        is_inside &= at < map.sizes[axis];
        address += at * map.strides[axis];
      }
      if (is_inside)
        box.rows.push_back({static_cast<uint32_t>(row * row_bytes), from, to, address});
    }
    return box;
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
  const Operand& other = in.operand(copy.is_load ? 1 : 0);
  copy.shared = in.address(copy.is_load ? 0 : 1, near);
  copy.other = in.address(other, is_tensor ? Space::generic : far);

  size_t next = 2;
  if (is_tensor) {
    if (in.statement.opcode.find(".im2col") != std::string_view::npos) in.not_covered();
    in.take("tile");
    copy.by_rows = in.take(copy.is_load ? "tile::gather4" : "tile::scatter4");
    copy.in_pairs = in.take_any({"cta_group::1", "cta_group::2"}) == "cta_group::2";
    const size_t rank = in.take_one({"1d", "2d", "3d", "4d", "5d"})[0] - '0';
    if (copy.by_rows && rank != 2) in.not_covered();
    if (other.items.size() != 2) in.reject(other.at, "expected [tensor map, {coordinates}]");
    for (const Operand& item : in.items(other.items[1], copy.by_rows ? 5 : rank))
      copy.coordinates.push_back(in.source(item, s32));
  } else {
    copy.size = in.source(next++, u32);
  }
  if (copy.byte_mask && (copy.is_load || is_tensor)) in.not_covered();
  if (copy.is_load) copy.barrier = in.address(next++, near);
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

/// Sets one field of a tensor map, and says whether the simulator covers the value.
bool replace_field(TensorDescriptor& map, std::string_view field, size_t axis, uint64_t value) {
  constexpr Elem types[] = {u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, tf32, tf32};
  map.mark = TensorDescriptor::expected_mark;
  if (field == "global_address") map.address = value;
  if (field == "rank") map.rank = value + 1;
  if (field == "box_dim") map.box[axis] = value;
  if (field == "global_dim") map.sizes[axis] = value;
  if (field == "global_stride" && axis + 1 < map.strides.size()) map.strides[axis + 1] = value;
  if (field == "swizzle_mode")
    map.swizzle_bytes = value == 0 ? 0 : 16 << std::min<uint64_t>(value, 4);
  if (field == "elemtype") map.type = value < std::size(types) ? types[value] : b1;
  if (field == "element_stride") return value == 1;
  return value == 0 || !one_of(field, "interleave_layout", "swizzle_atomicity", "fill_mode");
}

void decode_replace(Instruction& in) {
  const std::string_view field = in.take_one(
      {"global_address", "rank", "box_dim", "global_dim", "global_stride", "element_stride",
       "elemtype", "interleave_layout", "swizzle_mode", "swizzle_atomicity", "fill_mode"});
  in.take_one({"b1024"});
  const bool has_axis = in.operand_count() > 2;
  const uint64_t axis = has_axis ? in.immediate(in.operand(1)) : 0;
  if (axis >= TensorDescriptor::most_dimensions) in.not_covered();
  in.build.emit([=, address = in.address(0, in.take_space()),
                 value = in.source(has_axis ? 2 : 1, in.take_type({b32, b64}))](Warp& warp) {
    Memory memory(warp, address.space);
    for (const int lane : LanesOf{warp.active}) {
      TensorDescriptor map;
      std::byte* const place = memory.bytes_at(lane, address.in(warp, lane), sizeof map, 64, true);
      std::memcpy(&map, place, sizeof map);
      if (!replace_field(map, field, axis, warp.get(value, lane))) {
        warp.fault(lane, formatted("the simulator does not cover tensor maps whose {} is {}", field,
                                   warp.get(value, lane)));
      }
      std::memcpy(place, &map, sizeof map);
    }
  });
}

void decode_publish(Instruction& in) {
  in.take_all();
  const auto publish = [to = in.address(0, Space::global),
                        from = in.address(1, Space::shared)](Warp& warp) {
    if (!warp.converge()) return;
    Memory global(warp, Space::global), shared(warp, Space::shared);
    shared.as_whole_warp();
    const int lane = warp.first_active();
    for (uint32_t done = 0; done < sizeof(TensorDescriptor); done += chunk_bytes) {
      global.write(lane, to.in(warp, lane) + done,
                   shared.read(lane, from.in(warp, lane) + done, chunk_bytes), chunk_bytes);
    }
  };
  in.build.emit(publish, Flow::control);
}

constexpr Opcode opcodes[] = {
    {"cp.async.bulk", decode_bulk_copy},         {"cp", decode_reducing_copy},
    {"cp.async.bulk.prefetch", decode_nothing},  {"tensormap.replace.tile", decode_replace},
    {"tensormap.cp_fenceproxy", decode_publish},
};

}  // namespace

std::span<const Opcode> bulk_copy_opcodes() { return opcodes; }

}  // namespace warpmat::sim
