#pragma once

#include <span>

#include "sim/read/module.h"
#include "target/launch.h"
#include "warpmat/compile.h"
#include "warpmat/run.h"

namespace warpmat::runner {

/// Gives `launch` a value for each PTX parameter of `kernel`. `written` has the parameters as the
/// kernel's author wrote them, or is null if that was in PTX.
void bind_arguments(const sim::Module& module, const sim::Function& kernel, const Kernel* written,
                    std::span<const Argument> arguments, Launch& launch);

}  // namespace warpmat::runner
