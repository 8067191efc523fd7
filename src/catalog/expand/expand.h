#pragma once

#include <vector>

#include "catalog/declare/family.h"

namespace warpmat::catalog {

/// A legal variant, with everything that its `Form` will point at.
struct Row {
  struct Call {
    std::string name;
    int syntax;
    std::vector<Argument> arguments;
  };

  std::string_view family;
  size_t family_index;
  Choice choice;
  AnyFamily::Spelling spelling;
  AnyFamily::Details details;
  std::vector<std::vector<uint8_t>> syntax_operands;
  std::vector<Call> intrinsics;
};

/// Every legal variant. Fails if two share a name on some target, or a layout misses its tile.
std::vector<Row> expand(const Families& families);

}  // namespace warpmat::catalog
