// The schedule for every chip. While the warps multiply one stage of shared memory, the copies into
// the others are under way, and each slice of a stage is loaded while the one before is multiplied.
#include "matmul/emit/copier.h"
#include "matmul/emit/epilogue.h"
#include "matmul/emit/kernels.h"
#include "matmul/emit/layouts.h"
#include "matmul/emit/warp_product.h"
#include "matmul/plan/resources.h"

namespace warpmat::matmul {
namespace {

class Staged {
 public:
  Staged(Builder& out, const Job& job)
      : out_(out),
        problem_(job.problem),
        unit_(job.unit),
        schedule_(job.schedule),
        product_(problem_, unit_, schedule_),
        work_(Tiling(out, problem_, job.launch, schedule_.k).work(out.block())),
        warp_(out.thread() / unit_.target.wave),
        row_(warp_ % schedule_.warps_m * product_.sums.tile.rows),
        col_(warp_ / schedule_.warps_m % schedule_.warps_n * product_.sums.tile.cols),
        factors_{staged(problem_.a, 0),
                 staged(problem_.b, lines_of(unit_, schedule_, problem_.a).bytes())} {}

  void emit() {
    const Fragment sums = multiply();
    // The last slices that were loaded are never used, but no warp may write under such a load.
    out_.synchronize(tile::Scope::block);
    store_results(sums);
  }

 private:
  struct Slice {
    Fragment a, b;
  };

  /// What one step hands to the next.
  struct State {
    Int reading, writing;  ///< bytes to a stage
    Slice slice;
    Fragment sums;
  };

  StagedFactor staged(const View& view, int start) const {
    return {view,
            {schedule_.side(view.rows), schedule_.side(view.cols), view.element},
            {view.element, unit_.staged_major(view), lines_of(unit_, schedule_, view).pitch,
             unit_.padding(view), start}};
  }

  Slice load_slice(Int stage, int index) {
    const int k = index * product_.depth();
    const Int zero = out_.number(0);
    return {load(out_, product_.a, factors_[0].shared.window(out_, stage, {row_, zero}, {0, k}),
                 product_.movers()),
            load(out_, product_.b, factors_[1].shared.window(out_, stage, {zero, col_}, {k, 0}),
                 product_.movers())};
  }

  static Values flatten(const State& state) {
    Values all{state.reading, state.writing};
    for (const Fragment* part : {&state.slice.a, &state.slice.b, &state.sums})
      llvm::append_range(all, part->words);
    return all;
  }

  State unflatten(const Values& all) {
    auto next = all.begin() + 2;
    const auto take = [&](const Distribution& held) {
      next += held.words();
      return Fragment{held, {next - held.words(), next}};
    };
    return {out_.of(all[0]),
            out_.of(all[1]),
            {take(product_.a), take(product_.b)},
            take(product_.sums)};
  }

  Fragment multiply() {
    const std::unique_ptr<Copier> copier =
        make_copier(out_, problem_, unit_, schedule_, work_, factors_);
    const int ahead = schedule_.stages - 1, stage = stage_bytes(problem_, unit_, schedule_);
    const int slices = schedule_.k / product_.depth();
    const bool promotes = unit_.in_registers != nullptr && unit_.loses_bits(*unit_.in_registers);
    const auto await_stage = [&] {
      copier->complete();
      out_.synchronize(tile::Scope::block);
    };

    for (int i = 0; i < ahead; ++i) copier->start(work_.first_step + i, out_.number(i * stage));
    await_stage();
    const State first{out_.number(0), out_.number(ahead * stage), load_slice(out_.number(0), 0),
                      zeros(out_, product_.sums)};

    const auto run_step = [&](Int step, const Values& carried) {
      State state = unflatten(carried);
      Fragment sums = promotes ? zeros(out_, product_.sums) : state.sums;
      // All that was read of this stage was read before the last barrier.
      copier->start(step + ahead, state.writing);
      for (int i = 1; i <= slices; ++i) {
        if (i == slices) {
          await_stage();
          state.writing = state.reading;
          state.reading =
              state.reading.is(ahead * stage).pick(out_.number(0), state.reading + stage);
        }
        const Slice slice = std::exchange(state.slice, load_slice(state.reading, i % slices));
        sums = product_.multiply_add(out_, slice.a, slice.b, sums);
        // LLVM would move the loads of all slices to the front, and run out of registers.
        if (!unit_.is_nvidia() && unit_.in_registers == nullptr)
          out_.intrinsic("llvm.amdgcn.sched.barrier", {}, out_.i32(0));
      }
      state.sums.words = promotes ? added(out_, state.sums.words, sums.words) : sums.words;
      return flatten(state);
    };
    return unflatten(out_.repeat(work_.first_step, work_.end_step, flatten(first), run_step)).sums;
  }

  /// Each warp passes its sums through shared memory, a slab at a time. Lanes then hold long runs,
  /// which makes for wide accesses, and the epilogue is written only once.
  void store_results(const Fragment& sums) {
    const tile::Tile& all = sums.distribution.tile;
    const int rows = std::max(16, sums.distribution.piece_size.row);
    const Position size{rows, std::min(all.cols, slab_elements / rows)};
    const int beside = all.cols / size.col, slabs = all.rows / size.row * beside;

    const int wave = unit_.target.wave;
    const View& result = problem_.epilogue.outputs.front().view;
    const int run =
        std::min({widest_access / result.element_bytes(), 8, size.row * size.col / wave});
    const Distribution in_lines =
        in_runs({size.row, size.col, all.element}, result.major(), run, wave);
    const SharedTile room{all.element, Major::row, size.col * bits(all.element) / 8 + slab_padding,
                          slab_padding};
    const tile::Window window =
        room.window(out_, warp_ * outgoing_bytes(problem_, schedule_), {out_.i32(0), out_.i32(0)});

    out_.loop(out_.number(0), out_.number(slabs), out_.number(1), {}, [&](Int slab, const Values&) {
      for (int i = 0; i < slabs; ++i) {
        out_.run_if(slab.is(i), [&] {
          store(out_, part_of(sums, {i / beside * size.row, i % beside * size.col}, size), window,
                product_.movers());
        });
      }
      out_.synchronize(tile::Scope::warp);
      const Fragment lines = load(out_, in_lines, window, {});
      out_.synchronize(tile::Scope::warp);
      finish(out_, problem_, lines,
             work_.place.moved(Axis::m, row_ + slab / beside * size.row)
                 .moved(Axis::n, col_ + slab % beside * size.col));
      return Values();
    });
  }

  Builder& out_;
  const Problem& problem_;
  const Unit& unit_;
  const Schedule& schedule_;
  WarpProduct product_;
  Work work_;
  Int warp_, row_, col_;
  std::array<StagedFactor, 2> factors_;
};

}  // namespace

void emit_staged(Builder& out, const Job& job) { Staged(out, job).emit(); }

}  // namespace warpmat::matmul
