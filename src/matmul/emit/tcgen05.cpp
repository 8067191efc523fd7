// Blackwell's schedule. One thread keeps the ring full and another multiplies, into two tiles of
// tensor memory by turns, so that four warps can write one out while the next is being summed.
#include <algorithm>

#include "matmul/emit/layouts.h"
#include "matmul/emit/writer.h"
#include "matmul/plan/resources.h"
#include "support/text.h"

namespace warpmat::matmul {
namespace {

constexpr int sum_tiles = 2;
/// An address in tensor memory has the lane above the column.
constexpr int lane_step = 1 << 16;

class TensorCore {
 public:
  TensorCore(Builder& out, const Job& job)
      : out_(out),
        job_(job),
        form_(*job.unit.from_shared(job.schedule.n)),
        ring_(out, job, 1),
        summed_(ring_.spare),
        written_{ring_.spare[sum_tiles]} {}

  void emit() {
    const int writers = result_warps(job_.schedule), columns = sum_tiles * job_.schedule.n;
    const Int slot = ring_.spare[2 * sum_tiles], is_owner = ring_.warp.is(writers + 1);
    out_.run_if(is_owner, [&] {
      out_.ptx(
          formatted("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [$0], {};", columns),
          {slot});
      out_.ptx("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    });
    fence("before");
    ring_.set_up([&] {
      for (int i = 0; i < sum_tiles; ++i) {
        out_.ptx("mbarrier.init.shared::cta.b64 [$0], 1;", {summed_[i]});
        out_.ptx(formatted("mbarrier.init.shared::cta.b64 [$0], {};", 32 * writers), {written_[i]});
      }
    });
    fence("after");
    memory_ = out_.of(out_.ptx("ld.shared.b32 $0, [$1];", {slot}, out_.integer(32)).front());

    out_.branch(
        ring_.warp < writers, [&] { write_results(); },
        [&] {
          out_.run_if(is_leader(out_), [&] {
            out_.branch(is_owner, [&] { multiply(); }, [&] { ring_.produce(); });
          });
          out_.synchronize(tile::Scope::warp);
        });

    fence("before");
    out_.synchronize(tile::Scope::block);
    out_.run_if(is_owner, [&] {
      fence("after");
      out_.ptx(formatted("tcgen05.dealloc.cta_group::1.sync.aligned.b32 $0, {};", columns),
               {memory_});
    });
  }

 private:
  void fence(std::string_view side) { out_.ptx(formatted("tcgen05.fence::{}_thread_sync;", side)); }

  /// Arrives on a barrier, in each of so many blocks, when the products so far are done.
  void commit(Int barrier, int blocks) {
    const auto* text = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster";
    if (blocks == 1) return void(out_.ptx(formatted("{}.b64 [$0];", text), {barrier}));
    out_.ptx(formatted("{}.multicast::cluster.b64 [$0], $1;", text),
             {barrier, out_.constant((1 << blocks) - 1, out_.integer(16))});
  }

  int64_t instruction_descriptor() const {
    const catalog::BitFields& format = catalog::bit_fields(*form_.find("idesc"));
    const auto [a, b, d] = job_.unit.types;
    return static_cast<int64_t>(format.write("d_type", type_code(*form_.find("d"), d)) |
                                format.write("a_type", type_code(form_.matrix("a"), a)) |
                                format.write("b_type", type_code(form_.matrix("b"), b)) |
                                format.write("trans_a", ring_.matrix(job_.problem.a).transposed) |
                                format.write("trans_b", ring_.matrix(job_.problem.b).transposed) |
                                format.write("n", job_.schedule.n / 8) |
                                format.write("m", job_.schedule.m / 16));
  }

  void multiply_stage(Int sums, Int stage, Int accumulates) {
    const catalog::BitFields& format = catalog::bit_fields(*form_.find("b_desc"));
    constexpr std::array<std::string_view, 5> order{"d", "a_desc", "b_desc", "idesc", "use_d"};
    const std::string text = spell(form_, [&](std::string_view name) {
      return formatted("${}", std::ranges::find(order, name) - order.begin());
    });
    for (int k = 0; k < job_.schedule.k; k += form_.shape.k) {
      out_.ptx(text, {sums, ring_.descriptor(format, job_.problem.a, stage, out_.number(0), k),
                      ring_.descriptor(format, job_.problem.b, stage, out_.number(0), k),
                      out_.i32(instruction_descriptor()),
                      k == 0 ? Value(accumulates) : out_.constant(1, out_.integer(1))});
    }
  }

  void multiply() {
    const Cursor first = Cursor::first(out_);
    ring_.each_tile({first.index, first.lap, first.index, first.lap},
                    [&](const Work& work, const Values& carried) {
                      const Cursor tile = Cursor::from(out_, carried, 2);
                      wait_for(out_, written_[tile.index], tile.lap ^ 1);
                      const Int sums = memory_ + tile.index * job_.schedule.n;
                      const auto run_step = [&](Int step, Cursor at) {
                        wait_for(out_, ring_.full[at.index], at.lap);
                        fence("after");
                        multiply_stage(sums, at.index, work.first_step < step);
                        commit(ring_.empty[at.index], job_.schedule.cluster);
                      };
                      const Cursor stage = ring_.each_step(work.first_step, work.end_step,
                                                           Cursor::from(out_, carried), run_step);
                      commit(summed_[tile.index], 1);
                      const Cursor next = tile.next(out_, sum_tiles);
                      return Values{stage.index, stage.lap, next.index, next.lap};
                    });
  }

  /// Each lane reads `cols` sums of a row of its own.
  Fragment load_sums(Int address, int cols) {
    const std::vector forms =
        catalog::select({.target = job_.unit.target, .family = "tcgen05", .shape = {32, cols}});
    const catalog::Form& load = **std::ranges::find_if(forms, [](const catalog::Form* form) {
      return form->meaning == catalog::Meaning::tensor_load && form->find("r")->type == Elem::b32;
    });
    const std::string text = spell(load, [&](std::string_view) { return formatted("${}", cols); });
    const Elem sum = job_.problem.sum;
    return {Distribution::like(*load.find("r"), {32, cols, sum}),
            out_.ptx(text + "\n\ttcgen05.wait::ld.sync.aligned;", {address},
                     std::vector(cols, out_.scalar(sum)))};
  }

  void write_results() {
    Writer writer(out_, job_, ring_);
    const Int own_rows = memory_ + ring_.warp * (32 * lane_step);
    ring_.each_tile(Cursor::first(out_).values(), [&](const Work& work, const Values& carried) {
      const Cursor tile = Cursor::from(out_, carried);
      wait_for(out_, summed_[tile.index], tile.lap);
      fence("after");
      out_.loop(out_.number(0), out_.number(writer.slabs()), out_.number(1), {},
                [&](Int slab, const Values&) {
                  const Int address =
                      own_rows + tile.index * job_.schedule.n + slab * writer.slab_cols();
                  writer.write(load_sums(address, writer.slab_cols()), work.place, slab);
                  return Values();
                });
      fence("before");
      out_.ptx("mbarrier.arrive.shared::cta.b64 _, [$0];", {written_[tile.index]});
      return tile.next(out_, sum_tiles).values();
    });
    writer.drain();
  }

  Builder& out_;
  const Job& job_;
  const catalog::Form& form_;
  Ring ring_;
  Barriers summed_, written_;
  Int memory_;
};

}  // namespace

void emit_tcgen05(Builder& out, const Job& job) { TensorCore(out, job).emit(); }

}  // namespace warpmat::matmul
