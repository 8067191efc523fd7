#include "matmul/emit/work.h"

namespace warpmat::matmul {
namespace {

/// A band of tiles is worked through column by column, and is about this many rows high.
constexpr int band_rows = 2048;

Int size_of(Builder& out, const Problem& problem, Axis axis) {
  return out.number(problem.size[axis]).in_bits(32);
}

}  // namespace

Tiling::Tiling(Builder& out, const Problem& problem, const KernelLaunch& launch, int depth)
    : out_(out),
      rows_(static_cast<int>(launch.rows)),
      cols_(static_cast<int>(launch.cols)),
      splits_(static_cast<int>(launch.splits)) {
  const auto pieces = [&](Axis axis, int length) {
    const Number& size = problem.size[axis];
    is_ragged_[axis] = size.factor() < length || size.is(0);
    if (size.is(0)) return out.number(1);
    return (size_of(out, problem, axis) + (length - 1)) / length;
  };
  down_ = pieces(Axis::m, rows_);
  across_ = pieces(Axis::n, cols_);
  batches_ = pieces(Axis::batch, 1);
  steps_ = pieces(Axis::k, depth);
  steps_ = steps_.is(0).pick(out.number(1), steps_);
}

Work Tiling::work(Int index) const {
  const Int split = index % splits_, tile = index / splits_, per_batch = down_ * across_;
  const bool is_single = batches_.known() == 1;
  const Int in_batch = is_single ? tile : tile % per_batch;

  const int band = std::min(16, band_rows / rows_);
  Int top = out_.number(0), in_band = in_batch, height = down_;
  if (const std::optional all = down_.known(); !all || *all > band) {
    top = in_batch / (across_ * band) * band;
    in_band = in_batch - top * across_;
    const Int left = down_ - top, full = out_.number(band);
    height = all && *all % band == 0 ? full : (left < band).pick(left, full);
  }

  Work work{.place = {.is_ragged = is_ragged_}};
  work.place.at[Axis::batch] = is_single ? out_.number(0) : tile / per_batch;
  work.place.at[Axis::m] = (top + in_band % height) * rows_;
  work.place.at[Axis::n] = in_band / height * cols_;
  work.place.at[Axis::k] = out_.number(0);
  work.place.at[Axis::split] = split;
  const auto boundary = [&](Int part) {
    return (part.in_bits(64) * steps_.in_bits(64) / splits_).in_bits(32);
  };
  work.first_step = splits_ == 1 ? out_.number(0) : boundary(split);
  work.end_step = splits_ == 1 ? steps_ : boundary(split + 1);
  return work;
}

Int distance_to(Builder& out, const View& view, const Place& place) {
  Int distance = out.number(view.offset);
  for (const Axis axis : all_axes) {
    if (!view.stride[axis].is(0)) {
      distance = distance + place.at[axis].in_bits(64) * out.number(view.stride[axis]);
    }
  }
  return distance;
}

Int room_at(Builder& out, const Problem& problem, const Place& place, Axis axis) {
  return place.is_ragged[axis] ? size_of(out, problem, axis) - place.at[axis] : Int();
}

tile::Window window_at(Builder& out, const Problem& problem, const View& view, const Place& place,
                       const tile::Tile& tile, Int depth) {
  const auto step = [&](Axis axis) {
    return tile::Amount{out.number(view.stride[axis]), view.stride[axis].factor()};
  };
  tile::Window window{
      .base = out.argument(view.pointer),
      .space = Space::global,
      .steady = distance_to(out, view, place),
      .moving = depth ? Value(depth.in_bits(64) * out.number(view.stride[Axis::k])) : out.i64(0),
      .alignment_bits = 8L * view.alignment(),
      .row_step = step(view.rows),
      .col_step = step(view.cols)};
  if (!place.is_ragged[view.rows] && !place.is_ragged[view.cols]) return window;

  const auto extent = [&](Axis axis, int side) -> tile::Amount {
    if (!place.is_ragged[axis]) return {out.i64(side), side};
    const Int start = depth && axis == Axis::k ? place.at[axis] + depth : place.at[axis];
    return {out.number(problem.size[axis]) - start.in_bits(64),
            std::min<long>(problem.size[axis].factor(), side)};
  };
  window.rows = extent(view.rows, tile.rows);
  window.cols = extent(view.cols, tile.cols);
  return window;
}

}  // namespace warpmat::matmul
