#pragma once

#include <optional>
#include <string_view>

#include "target/chip.h"
#include "target/ptx_version.h"

namespace warpmat {

/// What code is compiled for.
struct Target {
  Chip chip;
  std::optional<PtxVersion> ptx = std::nullopt;  ///< unset: the lowest that serves
  int wave = default_wave(chip);

  bool operator==(const Target&) const = default;
};

/// The chip that a user named. Refuses an unknown one with the names that would work.
Chip parse_chip(std::string_view name);

/// The target that a user named. An empty `ptx` and a `wave` of 0 leave the defaults.
Target parse_target(std::string_view chip, std::string_view ptx = {}, int wave = 0);

}  // namespace warpmat
