#include "warpmat/check.h"

#include "check/check.h"
#include "driver/compile_input.h"
#include "support/error.h"

namespace warpmat {

Result<Findings> find_faults(const Source& source, const CompileOptions& options) {
  return attempt([&] {
    const driver::Input input(source, options, driver::Lines::keep);
    return check::inspect(*input.module, input.target, /*with_warnings=*/true);
  });
}

Result<std::string> describe_uniformity(const Source& source, const CompileOptions& options) {
  return attempt([&] {
    const driver::Input input(source, options, driver::Lines::keep);
    check::remove_marks(*input.module);
    return check::describe_uniformity(*input.module, input.target);
  });
}

}  // namespace warpmat
