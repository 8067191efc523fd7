#pragma once

#include <string>

#include "catalog/form.h"

// The parts of the JSON schema, which the page reuses.
namespace warpmat::generate {

std::string operand_json(const catalog::Operand& operand);

}  // namespace warpmat::generate
