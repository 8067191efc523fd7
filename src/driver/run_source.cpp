#include "driver/run_source.h"

#include "check/check.h"
#include "driver/compile_input.h"
#include "driver/run_amd.h"
#include "ptx/translate.h"
#include "support/error.h"

namespace warpmat::driver {

Runnable compile_to_run(const Source& source, const CompileOptions& options) {
  Input input(source, options, Lines::keep);
  const Findings findings = check::inspect(*input.module, input.target, /*with_warnings=*/false);
  if (!findings.errors.empty()) throw Error(findings.errors.front());
  check::remove_marks(*input.module);

  Runnable made{{source.name + " (as PTX)"}, input.target, std::move(input.kernels)};
  std::string& text = made.ptx.contents;
  if (vendor_of(input.target.chip) == Vendor::nvidia) {
    text = ptx::translate(*input.module, {input.target});
    return made;
  }
  constexpr Chip stand_in = Chip::sm_90;
  made.target = disguise_as_nvidia(*input.module, input.target);
  text = ptx::translate(*input.module,
                        {.target = {stand_in}, .approximate_log2 = true, .short_pointers = true});
  const std::string directive = formatted("\n.target {}", stand_in);
  text.replace(text.find(directive), directive.size(),
               formatted("\n.target {}", input.target.chip));
  return made;
}

}  // namespace warpmat::driver
