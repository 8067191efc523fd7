#pragma once

#include <vector>

#include "sim/read/module.h"

namespace warpmat::sim {

/// A rank for each statement, such that every edge but a loop's back edge goes up, and a loop comes
/// before all that follows it. Running the lowest rank first brings lanes together as early as can
/// be, however the compiler laid the blocks out.
std::vector<uint32_t> rank_statements(const Module& module, const Function& function);

}  // namespace warpmat::sim
