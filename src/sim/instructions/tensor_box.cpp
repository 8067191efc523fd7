#include "sim/instructions/tensor_box.h"

#include "support/text.h"

namespace warpmat::sim {
namespace {

using Mode = TensorWalk::Mode;
using Point = std::array<int64_t, TensorWalk::most_dimensions>;

constexpr std::string_view mode_names[] = {"tile", "im2col", "im2col::w", "im2col::w::128"};
constexpr uint32_t most_in_box = 256, most_pixels = 1024, most_halo = 511;

bool is_valid(const TensorDescriptor& map) {
  const TensorWalk& walk = map.walk;
  if (map.mark != TensorDescriptor::expected_mark || map.rank - 1 >= TensorWalk::most_dimensions ||
      map.type > Elem::f64 || bits(map.type) < 8 || walk.mode > Mode::w128 ||
      walk.packing > TensorWalk::Packing::b6x16_p32 ||
      !one_of(map.swizzle_bytes, 0U, 32U, 64U, 128U)) {
    return false;
  }
  const bool is_tiled = walk.mode == Mode::tiled;
  for (size_t axis = 0; axis < (is_tiled ? map.rank : 2); ++axis) {
    if (map.box[axis] - 1 >= (is_tiled || axis == 0 ? most_in_box : most_pixels)) return false;
  }
  const uint32_t row_bits = map.box[0] * walk.shared_bits(map.type);
  return std::count(walk.steps.begin() + 1, walk.steps.begin() + map.rank, 0) == 0 &&
         row_bits % 128 == 0 && (map.swizzle_bytes == 0 || row_bits <= 8 * map.swizzle_bytes) &&
         (walk.atom == TensorWalk::Atom::b16 || map.swizzle_bytes == 128);
}

/// Appends to a box the rows that start at points of a tensor.
class RowMaker {
 public:
  RowMaker(const TensorDescriptor& map, int64_t column, Box& box) : map_(map), box_(box) {
    const auto in_row = [&](int64_t elements) {
      const int64_t bytes = elements * map.walk.shared_bits(map.type) / 8;
      return static_cast<uint32_t>(std::clamp<int64_t>(bytes, 0, box.row_bytes));
    };
    inside_ = {in_row(-column), in_row(map.sizes[0] - column),
               map.address + std::max<int64_t>(column, 0) * map.walk.element_bits(map.type) / 8};
  }

  void add(const Point& point) {
    Row row = inside_;
    for (size_t axis = 1; axis < map_.rank; ++axis) {
      if (point[axis] < 0 || point[axis] >= map_.sizes[axis]) row.to = row.from;
      row.address += point[axis] * map_.strides[axis];
    }
    box_.rows.push_back(row);
  }

  void add_tile(const Point& origin, uint64_t count) {
    for (Point at = origin; count > 0; --count) {
      add(at);
      for (size_t axis = 1; axis < map_.rank; ++axis) {
        at[axis] += map_.walk.steps[axis];
        if (at[axis] < origin[axis] + map_.box[axis]) break;
        at[axis] = origin[axis];
      }
    }
  }

  /// Pixels follow each other between the corners, and then go on in the next image.
  void add_pixels(Point at, const Point& offsets, uint64_t count) {
    const TensorWalk& walk = map_.walk;
    const size_t image = map_.rank - 1, walked = walk.mode == Mode::im2col ? image - 1 : 1;
    for (; count > 0; --count) {
      Point shifted;
      std::ranges::transform(at, offsets, shifted.begin(), std::plus());
      add(shifted);
      size_t axis = 1;
      for (; axis <= walked; ++axis) {
        at[axis] += walk.steps[axis];
        if (at[axis] < int64_t{map_.sizes[axis]} + walk.upper[axis - 1]) break;
        at[axis] = walk.lower[axis - 1];
      }
      if (axis > walked) ++at[image];
    }
  }

 private:
  const TensorDescriptor& map_;
  Box& box_;
  Row inside_;
};

uint64_t rows_of_tile(const TensorDescriptor& map) {
  uint64_t rows = 1;
  for (size_t axis = 1; axis < map.rank; ++axis)
    rows *= (map.box[axis] + map.walk.steps[axis] - 1) / map.walk.steps[axis];
  return rows;
}

}  // namespace

TensorAccess::TensorAccess(Instruction& in, const Operand& tensor, bool is_load, size_t& next)
    : map_(in.address(tensor, Space::generic)),
      rank_(in.take_one({"1d", "2d", "3d", "4d", "5d"})[0] - '0'),
      is_load_(is_load),
      by_rows_(in.take(is_load ? "tile::gather4" : "tile::scatter4")) {
  for (const Mode mode : {Mode::tiled, Mode::im2col, Mode::w, Mode::w128}) {
    if ((is_load || mode <= Mode::im2col) && in.take(mode_names[static_cast<int>(mode)]))
      mode_ = mode;
  }
  if (!is_load && in.take("im2col_no_offs")) mode_ = Mode::im2col;
  if (by_rows_ ? rank_ != 2 : mode_ != Mode::tiled && rank_ < 3) in.not_covered();
  if (tensor.items.size() != 2) in.reject(tensor.at, "expected [tensor map, {coordinates}]");
  for (const Operand& item : in.items(tensor.items[1], by_rows_ ? 5 : rank_))
    coordinates_.push_back(in.source(item, Elem::s32));
  if (!is_load || mode_ == Mode::tiled) return;
  for (const Operand& item : in.items(in.operand(next++), mode_ == Mode::im2col ? rank_ - 2 : 2))
    offsets_.push_back(in.source(item, Elem::u16));
  if (mode_ != Mode::im2col) {
    in.build.program.notes.insert(
        "the order of the pixels in .im2col::w is read from the manual's words alone");
  }
}

Box TensorAccess::box(Warp& warp, int lane, uint32_t start) const {
  const auto check = [&]<class... Args>(bool holds, fmt::format_string<const Args&...> fault,
                                        const Args&... parts) {
    if (!holds) warp.fault(lane, formatted(fault, parts...));
  };
  TensorDescriptor map;
  Memory memory(warp, Space::generic);
  std::memcpy(&map, memory.bytes_at(lane, map_.in(warp, lane), sizeof map, 64, false), sizeof map);
  if (!is_valid(map)) {
    warp.fault(lane, "this is not a valid tensor map",
               {{.message = "pass one as FILE.npy:box=ROWSxCOLUMNS:swizzle=BYTES"}});
  }
  Point origin{}, offsets{};
  for (size_t i = 0; i < coordinates_.size(); ++i)
    origin[i] = warp.row<int32_t>(coordinates_[i])[lane];
  for (size_t i = 0; i < offsets_.size(); ++i)
    offsets[i + 1] = warp.row(offsets_[i])[lane] & 0xffff;
  // The wide modes take a halo and an offset along W.
  const uint64_t halo = mode_ > Mode::im2col ? std::exchange(offsets[1], offsets[2]) : 0;
  if (mode_ > Mode::im2col) offsets[2] = 0;

  const TensorWalk& walk = map.walk;
  check(rank_ == map.rank, "the copy has {} dimensions, and its tensor map {}", rank_, map.rank);
  check(mode_ == walk.mode, "the copy is .{}, and its tensor map is for .{}",
        mode_names[static_cast<int>(mode_)], mode_names[static_cast<int>(walk.mode)]);
  check(!by_rows_ || map.box[1] == 1, "to gather or scatter rows, the box has one");
  check(start % 128 == 0, "misaligned box: in shared memory it starts at a multiple of 128 bytes");
  check(origin[0] * walk.element_bits(map.type) % 128 == 0,
        "misaligned box: in the tensor its rows start at a multiple of 16 bytes");
  check(!walk.is_padded() || (origin[0] % 64 == 0 && map.sizes[0] % 64 == 0),
        "misaligned box: padded rows start and end at a multiple of 64 elements");
  check(is_load_ || walk.packing != TensorWalk::Packing::b4x16_p64,
        "a tensor map of b4x16_p64 is only for loads");
  check(halo <= most_halo, "a halo has at most {} pixels, not {}", most_halo, halo);
  check(halo == 0 || mode_ == Mode::w, "the simulator does not cover a halo in .im2col::w::128");

  Box box{.start = start,
          .row_bytes = map.box[0] * walk.shared_bits(map.type) / 8,
          .swizzle_bytes = map.swizzle_bytes,
          .type = map.type,
          .walk = walk};
  box.pitch = std::max(box.row_bytes, box.swizzle_bytes);
  const uint64_t count = by_rows_               ? 4
                         : mode_ == Mode::tiled ? rows_of_tile(map)
                         : mode_ == Mode::w128  ? 128
                                                : map.box[1] + halo;
  Memory(warp, Space::cluster).reach(lane, start, count * box.pitch, 1, is_load_);
  box.rows.reserve(count);
  RowMaker rows(map, origin[0], box);
  if (by_rows_) {
    for (const int64_t row : std::span(origin).subspan(1)) rows.add({0, row});
  } else if (mode_ == Mode::tiled) {
    rows.add_tile(origin, count);
  } else {
    rows.add_pixels(origin, offsets, count);
  }
  return box;
}

}  // namespace warpmat::sim
