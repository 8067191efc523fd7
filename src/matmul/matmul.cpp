#include "matmul/matmul.h"

#include <set>

#include <llvm/ADT/StringExtras.h>

#include "matmul/emit/kernels.h"
#include "matmul/plan/choose.h"
#include "matmul/plan/resources.h"
#include "matmul/read/read.h"
#include "support/error.h"
#include "tile/convert/stages.h"

namespace warpmat::matmul {
namespace {

constexpr size_t candidates_to_time = 12;

/// The same product, with its partial sums as they are for its result.
Problem first_half(Problem problem, const View& partial) {
  problem.epilogue = {.steps = {{Step::Kind::sum}}, .outputs = {{partial, 0}}};
  return problem;
}

class Scheduler {
 public:
  Scheduler(mlir::Operation* module, const Options& options) : module_(module), options_(options) {}

  Product schedule(Reading reading, mlir::Location where) {
    Product& product = reading.product;
    const Unit unit(reading.problem, options_.target, options_.family, options_.allows_tf32);
    const Schedule wanted = parse_schedule(options_.schedule);

    Problem aligned = reading.problem;
    std::vector<Condition> conditions = assume_aligned(aligned);
    const Choice best = choose(aligned, unit, wanted, candidates_to_time);
    for (const Schedule& one : best.schedules) product.candidates.push_back(name_of(one));
    const Job fast{aligned, unit, best.schedules.front(), {}};
    product.variants.push_back(variant(product, product.function.name, fast, where));
    product.variants.back().reason = best.reason;
    if (conditions.empty()) return product;

    product.variants.back().conditions = std::move(conditions);
    const Choice any =
        choose(reading.problem, unit, {.kind = Kind::staged, .processors = wanted.processors});
    const Job general{reading.problem, unit, any.schedules.front(), {}};
    product.variants.push_back(
        variant(product, product.function.name + "_general", general, where));
    product.variants.back().reason = "sizes and strides that come at run time may be odd";
    return product;
  }

 private:
  /// One that any assembler takes, and that no other kernel has.
  std::string kernel_name(std::string name) {
    std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
    if (name.empty() || !llvm::isAlpha(name.front())) name.insert(0, "matmul");
    while (!names_.insert(name).second) name += '_';
    return name;
  }

  Variant variant(const Product& product, const std::string& name, const Job& whole,
                  mlir::Location where) {
    const Schedule& schedule = whole.schedule;
    const Unit& unit = whole.unit;
    const bool is_split = schedule.splits > 1, is_staged = schedule.kind == Kind::staged;
    const View partial = partial_sums(whole.problem, static_cast<int>(product.arguments.size()));
    const Problem problem = is_split ? first_half(whole.problem, partial) : whole.problem;
    const auto kernel_for = [&](const KernelLaunch& launch) {
      return Builder::for_kernel(module_, product, launch, is_split, unit.target, where);
    };

    KernelLaunch launch{.kernel = kernel_name(name),
                        .threads = threads(unit, schedule),
                        .cluster = schedule.cluster,
                        .shared_bytes = shared_bytes(problem, unit, schedule),
                        .rows = schedule.m * schedule.cluster,
                        .cols = schedule.n,
                        .splits = schedule.splits};
    if (!is_staged) {
      launch.most_blocks = std::max(1, schedule.processors / schedule.cluster) * schedule.cluster;
      launch.tensor_maps = tensor_maps_of(problem, schedule);
    }
    Builder out = kernel_for(launch);
    const auto emit = is_staged                      ? emit_staged
                      : schedule.kind == Kind::wgmma ? emit_wgmma
                                                     : emit_tcgen05;
    emit(out, {problem, unit, schedule, launch});
    Variant made{.schedule = name_of(schedule), .launches = {launch}};
    if (!is_split) return made;

    made.workspace_bytes =
        partial.stride[Axis::split].value * schedule.splits * partial.element_bytes();
    KernelLaunch& second = made.launches.emplace_back(sum_launch(problem, unit.target.wave));
    second.kernel = kernel_name(name + "_sum");
    Builder sum = kernel_for(second);
    emit_sum(sum, {whole.problem, unit, schedule, second}, partial);
    return made;
  }

  mlir::Operation* module_;
  const Options& options_;
  std::set<std::string> names_;
};

}  // namespace

std::vector<Product> make_kernels(mlir::Operation* module, const Options& options) {
  std::vector<std::pair<Reading, mlir::Location>> readings;
  for (mlir::Operation* function : tile::ops_in(module, [](mlir::Operation* op) {
         return op->getName().getStringRef() == "func.func";
       })) {
    if (std::optional reading = read_product(function))
      readings.emplace_back(*reading, function->getLoc());
  }
  if (readings.empty()) return {};

  // The epilogues are copied from here.
  mlir::Block originals;
  originals.getOperations().splice(originals.end(), module->getRegion(0).front().getOperations());
  Scheduler scheduler(module, options);
  std::vector<Product> products;
  for (auto& [reading, where] : readings) {
    const Location product = reading.problem.where;
    try {
      products.push_back(scheduler.schedule(std::move(reading), where));
    } catch (Error& error) {
      if (error.diagnostic.blame == Diagnostic::Blame::input) error.diagnostic.where = product;
      throw;
    }
  }
  return products;
}

}  // namespace warpmat::matmul
