#pragma once

#include "sim/machine/program.h"
#include "warpmat/run.h"

namespace warpmat::sim {

/// Decodes the launch's kernel and all that it can call, for `target`.
Program decode(const Module& module, const Target& target, const Launch& launch,
               const SimulatorOptions& options);

}  // namespace warpmat::sim
