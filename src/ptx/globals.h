#pragma once

#include <string>

#include "ptx/unit.h"

namespace warpmat::ptx {

/// The module's variables, each after those that its initialiser names.
std::string define_variables(Unit& unit);

}  // namespace warpmat::ptx
