#pragma once

#include <cstdint>
#include <string_view>

namespace warpmat {

/// A state space of PTX, numbered as LLVM numbers its address spaces.
enum class Space : uint8_t {
  generic = 0,
  global = 1,
  shared = 3,
  constant = 4,
  local = 5,
  tensor = 6,
  cluster = 7,
  param = 101,
};

/// A number that PTX has no space for stands for a generic address, as it does for llc.
constexpr Space space_numbered(unsigned number) {
  const bool is_named = (number <= 7 && number != 2) || number == 101;
  return is_named ? static_cast<Space>(number) : Space::generic;
}

constexpr std::string_view name_of(Space space) {
  switch (space) {
    case Space::generic: return "generic";
    case Space::global: return "global";
    case Space::shared: return "shared";
    case Space::constant: return "const";
    case Space::local: return "local";
    case Space::tensor: return "tensor";
    case Space::cluster: return "shared::cluster";
    case Space::param: return "param";
  }
  return "unknown";
}

}  // namespace warpmat
