#include "runner/runner.h"

#include <algorithm>

#include "gpu/gpu.h"
#include "runner/arguments.h"
#include "runner/product.h"
#include "sim/sim.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat::runner {
namespace {

constexpr Dim3 largest_grid{0x7fff'ffff, 65535, 65535}, largest_block{1024, 1024, 64};
constexpr uint64_t most_threads = 1024;
constexpr uint32_t most_in_cluster = 16;

const sim::Function& choose_kernel(const sim::Module& module, const std::string& name) {
  std::vector<std::string> names;
  const sim::Function* last = nullptr;
  for (const sim::Function& function : module.functions) {
    if (!function.is_kernel || !function.has_body) continue;
    if (function.name == name) return function;
    names.emplace_back(function.name);
    last = &function;
  }
  if (last == nullptr) fail({module.file}, "there is no kernel in this file");
  if (!name.empty()) refuse("there is no kernel '{}'; the file has {}", name, listed(names, "and"));
  if (names.size() > 1) refuse("say with --kernel which to run: {}", listed(names, "or"));
  return *last;
}

Dim3 dimensions(std::string_view option, std::span<const long> sizes, Dim3 largest,
                Dim3 otherwise) {
  if (sizes.empty()) return otherwise;
  if (sizes.size() > 3) refuse("{} takes one to three numbers", option);
  std::array<uint32_t, 3> all{1, 1, 1};
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] < 1 || sizes[axis] > largest[axis]) {
      refuse("the {} of {} is 1 to {}, not {}", "xyz"[axis], option, largest[axis], sizes[axis]);
    }
    all[axis] = sizes[axis];
  }
  return {all[0], all[1], all[2]};
}

Launch shape_launch(const sim::Function& kernel, const Target& target, const RunOptions& options) {
  const auto wave = static_cast<uint32_t>(target.wave);
  const Dim3 one_warp{
      std::min<uint32_t>(wave, kernel.largest_block.value_or(largest_block).count())};
  Launch launch{.kernel = std::string(kernel.name)};
  launch.block =
      dimensions("--block", options.block, largest_block, kernel.required_block.value_or(one_warp));
  launch.cluster =
      dimensions("--cluster", options.cluster, {most_in_cluster, most_in_cluster, most_in_cluster},
                 kernel.required_cluster.value_or(Dim3()));
  launch.grid = dimensions("--grid", options.grid, largest_grid, launch.cluster);

  if (kernel.required_block && launch.block != *kernel.required_block) {
    refuse("{} requires --block {}, not {}", kernel.name, *kernel.required_block, launch.block);
  }
  const uint64_t most =
      std::min(most_threads, kernel.largest_block.value_or(largest_block).count());
  if (launch.block.count() > most)
    refuse("a block of {} has at most {} threads, not {}", kernel.name, most, launch.block.count());
  if (kernel.required_cluster && launch.cluster != *kernel.required_cluster) {
    refuse("{} requires --cluster {}, not {}", kernel.name, *kernel.required_cluster,
           launch.cluster);
  }
  if (launch.cluster.count() > 1 && info(target.chip).sm < 90)
    refuse("clusters need sm_90 or later, not {}", target.chip);
  if (launch.cluster.count() > most_in_cluster)
    refuse("a cluster has at most {} blocks, not {}", most_in_cluster, launch.cluster.count());
  for (const int axis : {0, 1, 2}) {
    if (launch.grid[axis] % launch.cluster[axis] != 0)
      refuse("a grid of {} is not made of clusters of {}", launch.grid, launch.cluster);
  }
  if (options.shared_bytes < 0) refuse("--shared cannot be negative");
  launch.shared_bytes = options.shared_bytes;
  return launch;
}

/// The card to run on, if any. Unasked, only one that rounds as the target does is taken.
std::optional<gpu::Card> choose_card(const Target& target, const RunOptions& options) {
  const bool is_nvidia = vendor_of(target.chip) == Vendor::nvidia;
  const bool needs_simulator = options.simulator.stats || options.simulator.max_steps > 0;
  const bool is_asked_for = options.device == Device::gpu || options.timed;
  if (options.timed && options.device == Device::simulator) refuse("only a GPU can time a kernel");
  if (is_asked_for && !is_nvidia)
    refuse("--on gpu is for NVIDIA's chips, and {} runs only on the simulator", target.chip);
  if (is_asked_for && needs_simulator) refuse("--stats and --max-steps need --on sim");
  if (options.device == Device::simulator || !is_nvidia || needs_simulator) return std::nullopt;

  Result<std::vector<gpu::Card>> cards = attempt(gpu::cards);
  if (!cards) return is_asked_for ? throw Error(cards.error()) : std::nullopt;
  const auto same = std::ranges::find(*cards, info(target.chip).sm, &gpu::Card::sm);
  if (same != cards->end()) return *same;
  return is_asked_for ? std::optional(cards->front()) : std::nullopt;
}

Launch launch_kernel(const sim::Module& module, const Runnable& code,
                     std::span<const Argument> arguments, const RunOptions& options) {
  const sim::Function& kernel = choose_kernel(module, options.kernel);
  const auto written = std::ranges::find(code.kernels, kernel.name, &Kernel::name);
  Launch launch = shape_launch(kernel, code.target, options);
  launch.is_cooperative = sim::uses_grid_barrier(module, kernel);
  bind_arguments(module, kernel, written == code.kernels.end() ? nullptr : &*written, arguments,
                 launch);
  return launch;
}

std::vector<Launch> launch_product(const sim::Module& module, const Runnable& code,
                                   std::span<const Argument> arguments, const RunOptions& options,
                                   std::vector<std::byte>& workspace) {
  if (!options.grid.empty() || !options.block.empty() || !options.cluster.empty() ||
      options.shared_bytes != 0) {
    refuse(
        "a product brings its own launch shape; leave out --grid, --block, --cluster and --shared");
  }
  const Product& product = choose_product(code.products, options.kernel);
  Launch bound;
  bind_arguments(module, choose_kernel(module, product.variants.front().launches.front().kernel),
                 &product.function, arguments, bound);
  return launches_of(product, bound, workspace);
}

void add(RunReport& all, RunReport more) {
  all.printed += more.printed;
  all.instructions += more.instructions;
  std::ranges::move(more.notes, std::back_inserter(all.notes));
  std::ranges::move(more.stats, std::back_inserter(all.stats));
}

}  // namespace

RunReport run(const Runnable& code, std::span<const Argument> arguments,
              const RunOptions& options) {
  const sim::Module module = sim::read_ptx(code.ptx);
  std::vector<std::byte> workspace;
  const std::vector<Launch> launches =
      code.products.empty() ? std::vector{launch_kernel(module, code, arguments, options)}
                            : launch_product(module, code, arguments, options, workspace);
  const std::optional<gpu::Card> card = choose_card(code.target, options);
  RunReport report{.device = card ? card->name : "the simulator"};
  if (!card) {
    for (const Launch& launch : launches)
      add(report, sim::simulate(module, code.target, launch, options.simulator));
  } else if (options.timed) {
    report.microseconds = gpu::time(*card, code.ptx, launches);
  } else {
    gpu::run(*card, code.ptx, launches);
  }
  return report;
}

}  // namespace warpmat::runner
