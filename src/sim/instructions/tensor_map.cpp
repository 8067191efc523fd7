// The instructions with which a kernel makes tensor maps of its own.
#include "sim/machine/tensor_map.h"

#include "sim/instructions/instructions.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using enum Elem;

/// Sets one field of a tensor map, and says whether the simulator covers the value.
bool replace_field(TensorDescriptor& map, std::string_view field, size_t axis, uint64_t value) {
  constexpr Elem types[] = {u8, u16, u32, s32, u64, s64, f16, f32, f32, f64, bf16, tf32, tf32};
  const auto choose = [&]<class Choice>(Choice& choice, Choice last) {
    choice = static_cast<Choice>(value);
    return value <= static_cast<uint64_t>(last);
  };
  TensorWalk& walk = map.walk;
  map.mark = TensorDescriptor::expected_mark;
  if (field == "global_address") map.address = value;
  if (field == "rank") map.rank = value + 1;
  if (field == "box_dim") map.box[axis] = value;
  if (field == "global_dim") map.sizes[axis] = value;
  if (field == "global_stride" && axis + 1 < map.strides.size()) map.strides[axis + 1] = value;
  if (field == "element_stride") return (walk.steps[axis] = value) == value;
  if (field == "swizzle_atomicity") return choose(walk.atom, TensorWalk::Atom::b64);
  if (field == "fill_mode") return choose(walk.fill, TensorWalk::Fill::nan);
  if (field == "swizzle_mode") {
    map.swizzle_bytes = value == 0 ? 0 : 16 << value % 4;
    return value < 4;
  }
  if (field == "elemtype") {
    const bool is_packed = value >= std::size(types);
    map.type = is_packed ? u8 : types[value];
    value = is_packed ? value - std::size(types) + 1 : 0;
    return choose(walk.packing, TensorWalk::Packing::b6x16_p32);
  }
  return field != "interleave_layout" || value == 0;
}

void decode_replace(Instruction& in) {
  const std::string_view field = in.take_one(
      {"global_address", "rank", "box_dim", "global_dim", "global_stride", "element_stride",
       "elemtype", "interleave_layout", "swizzle_mode", "swizzle_atomicity", "fill_mode"});
  in.take_one({"b1024"});
  const bool has_axis = in.operand_count() > 2;
  const uint64_t axis = has_axis ? in.immediate(in.operand(1)) : 0;
  if (axis >= TensorWalk::most_dimensions) in.not_covered();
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

constexpr Opcode opcodes[] = {{"tensormap.replace.tile", decode_replace},
                              {"tensormap.cp_fenceproxy", decode_publish}};

}  // namespace

std::span<const Opcode> tensor_map_opcodes() { return opcodes; }

}  // namespace warpmat::sim
