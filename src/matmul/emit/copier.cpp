#include "matmul/emit/copier.h"

#include <algorithm>

#include "matmul/emit/layouts.h"
#include "support/text.h"
#include "tile/emit/exchange.h"

namespace warpmat::matmul {
namespace {

/// With cp.async.
class AsyncCopier : public Copier {
 public:
  AsyncCopier(Builder& out, const Problem& problem, const Schedule& schedule, const Work& work,
              std::span<const StagedFactor> factors)
      : out_(out),
        problem_(problem),
        schedule_(schedule),
        work_(work),
        shared_(out.shared_address()) {
    for (const StagedFactor& factor : factors) {
      const View& view = factor.view;
      // The threads of the block take the place of a warp's lanes.
      const Distribution held =
          factor.shared.filled_by(factor.tile, problem.run_length(view), 32 * schedule.warps());
      const tile::Coordinates own{offset_along(out, held.layout.lane, Dim::row, out.thread()),
                                  offset_along(out, held.layout.lane, Dim::col, out.thread())};
      const Place place =
          work.place.moved(view.rows, out.of(own.row)).moved(view.cols, out.of(own.col));
      const Value first = advance(view, out.argument(view.pointer), distance_to(out, view, place));
      shares_.push_back({factor, held, own, place, first});
    }
  }

  void start(Int step, Int stage) override {
    const Int is_due = step < work_.end_step;
    for (const Share& share : shares_) copy(share, step * schedule_.k, stage, is_due);
    out_.intrinsic("llvm.nvvm.cp.async.commit.group", {});
  }

  void complete() override {
    out_.intrinsic("llvm.nvvm.cp.async.wait.group", {}, out_.i32(schedule_.stages - 2));
  }

 private:
  /// What one thread copies of a factor.
  struct Share {
    StagedFactor factor;
    Distribution held;
    tile::Coordinates own;
    Place place;
    Value first;
  };

  Value advance(const View& view, Value pointer, Int elements) {
    return out_.advance(pointer, elements, bits(view.element));
  }

  void copy(const Share& share, Int depth, Int stage, Int is_due) {
    const View& view = share.factor.view;
    const Distribution& held = share.held;
    const int run = problem_.run_length(view), bytes = run * view.element_bytes();
    const auto stride = [&](Axis axis) { return out_.number(view.stride[axis]); };
    Position reached;
    Value source = advance(view, share.first, depth.in_bits(64) * stride(Axis::k));
    if (held.is_padded()) {
      is_due = is_due & (out_.of(share.own.row) < held.tile.rows) &
               (out_.of(share.own.col) < held.tile.cols);
    }
    const Place place = share.place.moved(Axis::k, depth);
    const auto reaches = [&](Axis axis, int at) {
      const Int room = room_at(out_, problem_, place, axis);
      return room ? out_.number(at) < room : Int();
    };
    const auto both = [](Int one, Int other) {
      return one && other ? one & other : one ? one : other;
    };

    for (int slot = 0; slot < held.slots(); slot += run) {
      const Position at = held.position(0, slot);
      const auto [moving, still] = share.factor.shared.offset(out_, share.own, at);
      // One pointer that goes from piece to piece takes fewer registers than one for each.
      source = advance(
          view, source,
          stride(view.rows) * (at.row - reached.row) + stride(view.cols) * (at.col - reached.col));
      reached = at;
      Values operands{is_due, shared_ + moving + stage, source};
      if (const Int is_inside = both(reaches(view.rows, at.row), reaches(view.cols, at.col))) {
        operands.push_back(
            is_inside.pick(out_.number(bytes), out_.number(0)));  // the rest is zeros
      }
      out_.ptx(formatted("@$0 cp.async.{}.shared.global [$1+{}], [$2], {}{};",
                         bytes == widest_access ? "cg" : "ca", still, bytes,
                         operands.size() > 3 ? ", $3" : ""),
               operands);
    }
  }

  Builder& out_;
  const Problem& problem_;
  const Schedule& schedule_;
  const Work& work_;
  Int shared_;
  std::vector<Share> shares_;
};

/// Through registers, where it can also turn a tile and take any alignment.
class RegisterCopier : public Copier {
 public:
  RegisterCopier(Builder& out, const Problem& problem, const Schedule& schedule, const Work& work,
                 std::span<const StagedFactor> factors)
      : out_(out), problem_(problem), depth_(schedule.k), work_(work) {
    for (const StagedFactor& factor : factors)
      shares_.push_back(share_of(factor, schedule.warps()));
  }

  void start(Int step, Int stage) override {
    // Loading the last step again is cheaper than a branch.
    if (!work_.place.is_ragged[Axis::k])
      step = (step < work_.end_step).pick(step, work_.end_step - 1);
    stage_ = stage;
    for (Share& share : shares_) {
      const View& view = share.factor.view;
      const Place place = work_.place.moved(view.rows, out_.of(share.origin.row))
                              .moved(view.cols, out_.of(share.origin.col));
      share.in_flight =
          load(out_, share.loaded,
               window_at(out_, problem_, view, place, share.loaded.tile, step * depth_), {});
    }
  }

  void complete() override {
    for (const Share& share : shares_) {
      out_.run_if(share.is_busy, [&] {
        store(out_, redistribute(out_, share.in_flight, share.stored),
              share.factor.shared.window(out_, stage_, share.origin), {});
      });
    }
  }

 private:
  /// What one warp copies of a factor.
  struct Share {
    StagedFactor factor;
    Distribution loaded, stored;
    tile::Coordinates origin;
    Int is_busy;  ///< null if every warp is
    Fragment in_flight;
  };

  Share share_of(const StagedFactor& factor, int warps) {
    const int wave = out_.target().wave, run = widest_access / factor.view.element_bytes();
    const Major major = factor.view.major();
    Share share{factor};
    if (factor.shared.major == major) {
      share.stored = share.loaded = factor.shared.filled_by(factor.tile, run, wave);
    } else {
      // A lane turns four elements of each of `run` lines. Four lanes fill half of the banks.
      const catalog::Digits lane{digit(across(major), 4, run), digit(along(major), wave / 4, 4)};
      const catalog::Digit wide = digit(along(major), 4), deep = digit(across(major), run);
      share.loaded = distribution_of(factor.tile, lane, {wide, deep});
      share.stored = distribution_of(factor.tile, lane, {deep, wide});
    }

    const Position pieces = share.loaded.grid();
    const int down = std::min(warps, pieces.row), beside = std::min(warps / down, pieces.col);
    const int rows = factor.tile.rows / down, cols = factor.tile.cols / beside;
    share.loaded.tile = share.stored.tile = {rows, cols, factor.tile.element};
    const Int warp = out_.thread() / wave;
    share.origin = {warp % down * rows, warp / down % beside * cols};
    if (down * beside < warps) share.is_busy = warp < down * beside;
    return share;
  }

  Builder& out_;
  const Problem& problem_;
  int depth_;
  const Work& work_;
  Int stage_;
  std::vector<Share> shares_;
};

}  // namespace

std::unique_ptr<Copier> make_copier(Builder& out, const Problem& problem, const Unit& unit,
                                    const Schedule& schedule, const Work& work,
                                    std::span<const StagedFactor> factors) {
  if (unit.copies_asynchronously(problem)) {
    return std::make_unique<AsyncCopier>(out, problem, schedule, work, factors);
  }
  return std::make_unique<RegisterCopier>(out, problem, schedule, work, factors);
}

}  // namespace warpmat::matmul
