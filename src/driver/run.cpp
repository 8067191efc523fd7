#include "warpmat/run.h"

#include "driver/compile_input.h"
#include "driver/cuda_toolkit.h"
#include "driver/run_amd.h"
#include "ptx/translate.h"
#include "runner/runner.h"
#include "support/error.h"

namespace warpmat {
namespace {

/// Compiles with the source's line numbers, so that a fault can name them. For an AMD chip the
/// result is the simulator's own dialect of PTX.
runner::Runnable runnable(const Source& source, const RunOptions& options) {
  if (driver::language_of(source) == driver::Language::ptx) {
    return {source, parse_target(options.target, options.ptx, options.wave)};
  }
  driver::Input input(source,
                      {.target = options.target,
                       .ptx = options.ptx,
                       .family = options.family,
                       .wave = options.wave,
                       .schedule = options.schedule,
                       .tf32 = options.tf32},
                      driver::Lines::keep);
  input.require_no_errors();

  runner::Runnable made{{source.name + " (as PTX)"},
                        input.target,
                        std::move(input.kernels),
                        std::move(input.products)};
  std::string& text = made.ptx.contents;
  if (vendor_of(input.target.chip) == Vendor::nvidia) {
    text = driver::to_ptx(*input.module, {input.target});
    return made;
  }
  constexpr Chip stand_in = Chip::sm_90;
  made.target = driver::disguise_as_nvidia(*input.module, input.target);
  text = ptx::translate(*input.module,
                        {.target = {stand_in}, .approximate_log2 = true, .short_pointers = true});
  const std::string directive = formatted("\n.target {}", stand_in);
  text.replace(text.find(directive), directive.size(),
               formatted("\n.target {}", input.target.chip));
  return made;
}

}  // namespace

Result<RunReport> run(const Source& source, std::span<const Argument> arguments,
                      const RunOptions& options) {
  return attempt([&] { return runner::run(runnable(source, options), arguments, options); });
}

}  // namespace warpmat
