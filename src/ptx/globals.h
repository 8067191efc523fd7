#pragma once

#include <string>

#include "ptx/unit.h"

namespace warpmat::ptx {

/// Where a variable ends if it follows `taken` bytes. ptxas lays them out as they are declared.
uint64_t end_of(const Unit& unit, const llvm::GlobalVariable& variable, uint64_t taken);

/// The module's variables, each after those that its initialiser names.
std::string define_variables(Unit& unit);

}  // namespace warpmat::ptx
