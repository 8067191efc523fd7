#include "matmul/emit/epilogue.h"
#include "matmul/emit/kernels.h"
#include "matmul/emit/layouts.h"

namespace warpmat::matmul {
namespace {

constexpr long warps = 4;

int run_of(const Problem& problem) { return 8 * widest_access / bits(problem.sum); }

}  // namespace

KernelLaunch sum_launch(const Problem& problem, int wave) {
  return {.threads = warps * wave, .rows = warps, .cols = wave * run_of(problem)};
}

void emit_sum(Builder& out, const Job& job, const View& partial) {
  const Problem& problem = job.problem;
  const int wave = job.unit.target.wave, run = run_of(problem);
  const Distribution row = in_runs({1, wave * run, problem.sum}, Major::row, run, wave);
  const Place place = Tiling(out, problem, job.launch, 1)
                          .work(out.block())
                          .place.moved(Axis::m, out.thread() / wave);
  const auto add_part = [&](Int split, const Values& sums) {
    const tile::Window part =
        window_at(out, problem, partial, place.moved(Axis::split, split), row.tile);
    return added(out, sums, load(out, row, part, {}).words);
  };
  const Values sums = out.loop(out.number(0), out.number(job.schedule.splits), out.number(1),
                               zeros(out, row).words, add_part, Builder::Unroll::as_ptxas_likes);
  finish(out, problem, {row, sums}, place);
}

}  // namespace warpmat::matmul
