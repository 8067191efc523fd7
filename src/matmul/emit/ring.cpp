#include "matmul/emit/ring.h"

#include <algorithm>

#include "matmul/plan/resources.h"
#include "support/text.h"

namespace warpmat::matmul {
namespace {

/// A descriptor has 18 bits of address. In a cluster, the bits above tell the block.
constexpr int descriptor_reach = 1 << 18;

bool has_batches(const View& view) { return !view.stride[Axis::batch].is(0); }

/// The blocks of a cluster each copy some of B's lines for all.
int sharers(const Schedule& schedule, const View& factor) {
  return factor.rows == Axis::k ? schedule.cluster : 1;
}

TensorMapArgument tensor_map(const Problem& problem, const View& view, int lines) {
  const Axis inner = view.inner(), outer = view.outer();
  TensorMapArgument map{
      .pointer = view.pointer,
      .offset = view.offset,
      .element_bytes = view.element_bytes(),
      .sizes = {problem.size[inner], problem.size[outer]},
      .strides = {{1}, view.stride[outer].is(0) ? problem.size[inner] : view.stride[outer]},
      .box = {tma_line / view.element_bytes(), lines},
      .swizzle = tma_line};
  if (has_batches(view)) {
    map.sizes.push_back(problem.size[Axis::batch]);
    map.strides.push_back(view.stride[Axis::batch]);
    map.box.push_back(1);
  }
  return map;
}

}  // namespace

std::vector<TensorMapArgument> tensor_maps_of(const Problem& problem, const Schedule& schedule) {
  std::vector<TensorMapArgument> maps;
  for (const View* factor : {&problem.a, &problem.b}) {
    maps.push_back(
        tensor_map(problem, *factor, schedule.side(factor->outer()) / sharers(schedule, *factor)));
  }
  if (stores_by_tma(problem, schedule)) {
    maps.push_back(
        tensor_map(problem, problem.epilogue.outputs.front().view, result_rows(schedule)));
  }
  return maps;
}

Cursor Cursor::next(Builder& out, int length) const {
  const Int is_last = index.is(length - 1);
  return {is_last.pick(out.number(0), index + 1), is_last.pick(lap ^ 1, lap)};
}

void wait_for(Builder& out, Int barrier, Int parity) {
  out.ptx(
      "{\n\t.reg .pred done;\n"
      "again:\n\tmbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
      "\t@!done bra again;\n\t}",
      {barrier, parity});
}

Int is_leader(Builder& out) {
  return out.of(out.ptx("elect.sync _|$0, 0xffffffff;", {}, out.integer(1)).front());
}

std::string spell(const catalog::Form& form,
                  llvm::function_ref<std::string(std::string_view)> operand) {
  const std::string operands =
      form.print_operands(form.syntaxes.front(), [&](const catalog::Operand& one) {
        if (one.kind != catalog::OperandKind::fragment) return operand(one.name);
        std::string registers = "{$0";
        for (int i = 1; i < one.registers; ++i) registers += ", $" + std::to_string(i);
        return registers + '}';
      });
  return formatted("{} {};", form.name, operands);
}

std::string box_operand(Builder& out, const View& view, int map, const Place& place,
                        Values& operands) {
  const size_t first = operands.size();
  operands.insert(operands.end(),
                  {out.tensor_map(map), place.at[view.inner()], place.at[view.outer()]});
  if (has_batches(view)) operands.push_back(place.at[Axis::batch]);
  return formatted("[${}, {{${}, ${}{}}}]", first, first + 1, first + 2,
                   has_batches(view) ? formatted(", ${}", first + 3) : "");
}

Ring::Ring(Builder& out, const Job& job, int readers)
    : warp(out.of(out.shuffle(out.thread() / 32, out.i32(0)))),
      out_(out),
      job_(job),
      readers_(readers),
      stage_bytes_(stage_bytes(job.problem, job.unit, job.schedule)),
      tiling_(out, job.problem, job.launch, job.schedule.k),
      shared_(out.shared_address()),
      rank_(out.block() % job.schedule.cluster) {
  full = {shared_ + (job.launch.shared_bytes - barrier_bytes)};
  empty = {full[job.schedule.stages]};
  spare = {empty[job.schedule.stages]};
}

void Ring::set_up(llvm::function_ref<void()> more) {
  const int cluster = job_.schedule.cluster;
  out_.run_if(out_.thread().is(0), [&] {
    for (size_t i = 0; i < job_.launch.tensor_maps.size(); ++i) {
      out_.ptx("prefetch.tensormap [$0];", {out_.tensor_map(static_cast<int>(i))});
    }
    for (int i = 0; i < job_.schedule.stages; ++i) {
      out_.ptx("mbarrier.init.shared::cta.b64 [$0], 1;", {full[i]});
      out_.ptx(formatted("mbarrier.init.shared::cta.b64 [$0], {};", readers_ * cluster),
               {empty[i]});
    }
    if (more) more();
    out_.ptx("fence.mbarrier_init.release.cluster;");
    out_.ptx("fence.proxy.async.shared::cta;");
  });
  if (cluster == 1) return out_.synchronize(tile::Scope::block);
  out_.intrinsic("llvm.nvvm.barrier.cluster.arrive", {});
  out_.intrinsic("llvm.nvvm.barrier.cluster.wait", {});
}

Values Ring::each_tile(const Values& carried,
                       llvm::function_ref<Values(const Work&, const Values&)> body) {
  const int cluster = job_.schedule.cluster;
  return out_.loop(out_.block() / cluster, tiling_.count(), out_.blocks() / cluster, carried,
                   [&](Int index, const Values& values) {
                     Work work = tiling_.work(index);
                     work.place = work.place.moved(Axis::m, rank_ * job_.schedule.m);
                     return body(work, values);
                   });
}

Cursor Ring::each_step(Int first, Int end, Cursor start,
                       llvm::function_ref<void(Int, Cursor)> body) {
  const auto run_step = [&](Int step, const Values& carried) {
    const Cursor at = Cursor::from(out_, carried);
    body(step, at);
    return at.next(out_, job_.schedule.stages).values();
  };
  return Cursor::from(out_, out_.repeat(first, end, start.values(), run_step));
}

int Ring::start_of(const View& factor) const {
  return factor.rows == Axis::k ? lines_of(job_.unit, job_.schedule, job_.problem.a).bytes() : 0;
}

/// A tile is a row of panels, each of whose lines has `tma_line` bytes.
catalog::SharedMatrix Ring::matrix(const View& factor) const {
  const bool is_transposed = factor.inner() != Axis::k;
  return {.start = static_cast<uint32_t>(start_of(factor)),
          .leading_offset = static_cast<uint32_t>(is_transposed ? job_.schedule.k * tma_line : 16),
          .stride_offset = 8 * tma_line,
          .swizzle = {tma_line},
          .transposed = is_transposed};
}

Value Ring::descriptor(const catalog::BitFields& format, const View& factor, Int stage, Int line,
                       int k) {
  catalog::SharedMatrix placed = matrix(factor);
  const int width = bits(factor.element);
  const auto byte_of = [&](int mn, int depth) {
    return static_cast<int>(placed.bit_address(mn, depth, width, width) / 8);
  };
  const int per_line = (byte_of(64, 0) - byte_of(0, 0)) / 64;
  placed.start = byte_of(0, k);
  const uint64_t constant = encode_descriptor(format, placed);
  const Int origin = shared_ % descriptor_reach / 16 + line * (per_line / 16);
  const Int low = origin + stage * (stage_bytes_ / 16) + static_cast<int32_t>(constant);
  const Value high = out_.i32(static_cast<int64_t>(constant >> 32));
  return out_.bitcast(out_.build(Builder::vector(out_.integer(32), 2), {low, high}),
                      out_.integer(64));
}

void Ring::copy(const View& factor, const Place& place, Int stage) {
  const Schedule& schedule = job_.schedule;
  const int blocks = sharers(schedule, factor), lines = schedule.side(factor.outer());
  const int panel_width = tma_line / factor.element_bytes();
  const Int first_line = blocks > 1 ? rank_ * (lines / blocks) : out_.number(0);
  for (int panel = 0; panel < schedule.side(factor.inner()) / panel_width; ++panel) {
    Values operands{shared_ + first_line * tma_line + stage * stage_bytes_ +
                        (start_of(factor) + panel * lines * tma_line),
                    full[stage]};
    const std::string box = box_operand(
        out_, factor, factor.rows == Axis::k ? 1 : 0,
        place.moved(factor.outer(), first_line).moved(factor.inner(), panel * panel_width),
        operands);
    if (blocks > 1) operands.push_back(out_.constant((1 << blocks) - 1, out_.integer(16)));
    out_.ptx(formatted("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::"
                       "bytes{} [$0], {}, [$1]{};",
                       has_batches(factor) ? 3 : 2, blocks > 1 ? ".multicast::cluster" : "", box,
                       blocks > 1 ? formatted(", ${}", operands.size() - 1) : ""),
             operands);
  }
}

void Ring::produce() {
  const Schedule& schedule = job_.schedule;
  const auto await_room = [&](Int, Cursor at) { wait_for(out_, empty[at.index], at.lap ^ 1); };
  const Values last = each_tile(Cursor::first(out_).values(), [&](const Work& work,
                                                                  const Values& start) {
    const auto fill = [&](Int step, Cursor at) {
      await_room(step, at);
      out_.ptx(formatted("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {};", stage_bytes_),
               {full[at.index]});
      const Place place = work.place.moved(Axis::k, step * schedule.k);
      copy(job_.problem.a, place, at.index);
      copy(job_.problem.b, place, at.index);
    };
    return each_step(work.first_step, work.end_step, Cursor::from(out_, start), fill).values();
  });
  // The block must live until the last arrival from its neighbour has landed.
  if (schedule.cluster > 1) {
    each_step(out_.number(0), out_.number(schedule.stages), Cursor::from(out_, last), await_room);
  }
}

}  // namespace warpmat::matmul
