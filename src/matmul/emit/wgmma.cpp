// Hopper's schedule. One thread keeps the ring full. Each other warpgroup multiplies 64 rows of the
// tile, and frees a stage when the products of the next one are under way.
#include "matmul/emit/layouts.h"
#include "matmul/emit/writer.h"
#include "matmul/plan/resources.h"
#include "support/text.h"

namespace warpmat::matmul {
namespace {

/// Two consumers and a producer start with 168 registers for each thread.
constexpr int producer_registers = 40, consumer_registers = 232;

class Consumer {
 public:
  Consumer(Builder& out, const Job& job, Ring& ring)
      : out_(out),
        job_(job),
        ring_(ring),
        form_(*job.unit.from_shared(job.schedule.n)),
        writer_(out, job, ring),
        first_row_(ring.warp / 4 * form_.shape.m) {
    // A warp has 16 rows, in pieces of 8 columns.
    const catalog::Layout& layout = job.unit.from_shared(8)->find("d")->layout;
    catalog::Digits lane;
    for (size_t i = 0; i + 1 < layout.lane.size(); ++i) lane.push_back(layout.lane[i]);
    held_ = distribution_of({result_rows(job.schedule), job.schedule.n, job.problem.sum}, lane,
                            layout.slot);
  }

  void emit() {
    ring_.each_tile(Cursor::first(out_).values(), [&](const Work& work, const Values& carried) {
      Cursor cursor = Cursor::from(out_, carried);
      write({held_, multiply(work, cursor)}, work.place);
      return cursor.values();
    });
    writer_.drain();
  }

 private:
  void write(const Fragment& sums, const Place& place) {
    const Position size{held_.tile.rows, writer_.slab_cols()};
    const auto slab = [&](int index) { return part_of(sums, {0, index * size.col}, size); };
    if (!job_.problem.epilogue.is_long()) {
      for (int i = 0; i < writer_.slabs(); ++i) writer_.write(slab(i), place, out_.number(i));
      return;
    }
    out_.loop(out_.number(0), out_.number(writer_.slabs()), out_.number(1), {},
              [&](Int index, const Values&) {
                Fragment chosen = slab(0);
                for (int i = 1; i < writer_.slabs(); ++i) {
                  for (auto [word, other] : llvm::zip(chosen.words, slab(i).words))
                    word = out_.select(index.is(i), other, word);
                }
                writer_.write(chosen, place, index);
                return Values();
              });
  }

  Values multiply(const Work& work, Cursor& cursor) {
    const int count = held_.words();
    const bool promotes = job_.unit.loses_bits(form_);
    const auto run_step = [&](Int step, const Values& carried) {
      Values sums(carried.begin(), carried.begin() + count);
      const Cursor at = Cursor::from(out_, carried, count);
      wait_for(out_, ring_.full[at.index], at.lap);
      if (promotes) {
        sums = added(out_, sums,
                     out_.ptx(products(/*accumulates=*/false), descriptors(at.index),
                              std::vector<Type>(count, sums.front().getType())));
        release(at.index, {});
      } else {
        out_.ptx(products(/*accumulates=*/true), descriptors(at.index), {}, sums);
        release(out_.of(carried.back()), work.first_step < step);
      }
      const Cursor next = at.next(out_, job_.schedule.stages);
      sums.insert(sums.end(), {next.index, next.lap, at.index});
      return sums;
    };
    Values state = zeros(out_, held_).words;
    state.insert(state.end(), {cursor.index, cursor.lap, cursor.index});
    state = out_.repeat(work.first_step, work.end_step, state, run_step);
    cursor = Cursor::from(out_, state, count);
    const Int last_stage = out_.of(state.back());
    state.resize(count);
    if (!promotes) {
      out_.ptx("wgmma.wait_group.sync.aligned 0;", {}, {}, state);
      release(last_stage, {});
    }
    return state;
  }

  Values descriptors(Int stage) {
    const catalog::BitFields& format = catalog::bit_fields(*form_.find("b_desc"));
    Values all;
    for (int k = 0; k < job_.schedule.k; k += form_.shape.k) {
      all.push_back(ring_.descriptor(format, job_.problem.a, stage, first_row_, k));
      all.push_back(ring_.descriptor(format, job_.problem.b, stage, out_.number(0), k));
    }
    return all;
  }

  /// One statement for a whole stage, so that nothing can come between its instructions. If it
  /// accumulates, it waits only for the stage before.
  std::string products(bool accumulates) const {
    std::string text = "wgmma.fence.sync.aligned;";
    for (int i = 0; i < job_.schedule.k / form_.shape.k; ++i) {
      text += "\n\t" + spell(form_, [&](std::string_view name) -> std::string {
                if (name.ends_with("desc"))
                  return formatted("${}", held_.words() + 2 * i + (name == "b_desc"));
                if (name == "use_d") return accumulates || i > 0 ? "1" : "0";
                if (name.starts_with("sign")) return "1";
                return ring_.matrix(name == "trans_a" ? job_.problem.a : job_.problem.b).transposed
                           ? "1"
                           : "0";
              });
    }
    return formatted("{}\n\twgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned {};",
                     text, accumulates ? 1 : 0);
  }

  /// One lane tells each block of the cluster that this warp has done with a stage.
  void release(Int stage, Int condition) {
    const Int lane = out_.of(out_.lane()), tells = lane < job_.schedule.cluster;
    const Values operands{condition ? tells & condition : tells, ring_.empty[stage],
                          lane % job_.schedule.cluster};
    out_.ptx(job_.schedule.cluster == 1
                 ? "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];"
                 : "{\n\t.reg .b32 remote;\n\tmapa.shared::cluster.u32 remote, $1, $2;\n"
                   "\t@$0 mbarrier.arrive.shared::cluster.b64 _, [remote];\n\t}",
             operands);
  }

  Builder& out_;
  const Job& job_;
  Ring& ring_;
  const catalog::Form& form_;
  Writer writer_;
  Int first_row_;
  Distribution held_;
};

}  // namespace

void emit_wgmma(Builder& out, const Job& job) {
  const int consumers = result_warps(job.schedule);
  const auto set_registers = [&](std::string_view how, int count) {
    if (consumers > 4)
      out.intrinsic(formatted("llvm.nvvm.setmaxnreg.{}.sync.aligned.u32", how), {}, out.i32(count));
  };
  Ring ring(out, job, consumers);
  ring.set_up();
  out.branch(
      ring.warp < consumers,
      [&] {
        set_registers("inc", consumer_registers);
        Consumer(out, job, ring).emit();
      },
      [&] {
        set_registers("dec", producer_registers);
        out.run_if(ring.warp.is(consumers),
                   [&] { out.run_if(is_leader(out), [&] { ring.produce(); }); });
      });
}

}  // namespace warpmat::matmul
