#pragma once

#include "sim/read/module.h"
#include "target/launch.h"
#include "target/target.h"
#include "warpmat/run.h"

namespace warpmat::sim {

/// Executes a launch whose shape and arguments suit its kernel, as `target` would. A fault is
/// thrown as an `Error`, and is that of the first block that has one.
RunReport simulate(const Module& module, const Target& target, const Launch& launch,
                   const SimulatorOptions& options);

}  // namespace warpmat::sim
