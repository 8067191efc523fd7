#include "matmul/emit/writer.h"

#include "matmul/emit/epilogue.h"
#include "matmul/emit/shared_tile.h"
#include "matmul/plan/resources.h"
#include "support/text.h"

namespace warpmat::matmul {

Writer::Writer(Builder& out, const Job& job, const Ring& ring)
    : out_(out),
      job_(job),
      plan_(job.unit.target, {}),
      uses_tma_(stores_by_tma(job.problem, job.schedule)),
      cols_(uses_tma_ ? tma_line / job.problem.epilogue.outputs.front().view.element_bytes()
                      : std::min(32, job.schedule.n)),
      first_row_(ring.warp * result_rows(job.schedule)),
      room_(ring.warp * outgoing_bytes(job.problem, job.schedule) + ring.outgoing_start()),
      is_leader_(uses_tma_ ? is_leader(out) : Int()) {}

void Writer::write(const Fragment& sums, const Place& tile, Int slab) {
  const Place place = tile.moved(Axis::m, first_row_).moved(Axis::n, slab * cols_);
  if (!uses_tma_) return finish(out_, job_.problem, sums, place);

  const View& view = job_.problem.epilogue.outputs.front().view;
  const Fragment result = apply_epilogue(out_, job_.problem, sums, place).front();
  const int buffers = std::min(2, slabs());
  const Int buffer = room_ + slab % buffers * (result_rows(job_.schedule) * tma_line);
  out_.ptx(formatted("@$0 cp.async.bulk.wait_group.read {};", buffers - 1), {is_leader_});
  out_.synchronize(tile::Scope::warp);
  store(out_, result,
        SharedTile{view.element, Major::row, tma_line}.window(out_, buffer,
                                                              {out_.i32(0), out_.i32(0)}),
        plan_.movers());
  out_.ptx("fence.proxy.async.shared::cta;");
  out_.synchronize(tile::Scope::warp);
  Values operands{out_.shared_address() + buffer};
  const std::string box = box_operand(out_, view, 2, place, operands);
  out_.run_if(is_leader_, [&] {
    out_.ptx(formatted("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, [$0];",
                       job_.launch.tensor_maps[2].box.size(), box),
             operands);
    out_.ptx("cp.async.bulk.commit_group;");
  });
}

void Writer::drain() {
  if (uses_tma_) out_.ptx("@$0 cp.async.bulk.wait_group.read 0;", {is_leader_});
}

}  // namespace warpmat::matmul
