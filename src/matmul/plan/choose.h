#pragma once

#include <string>
#include <vector>

#include "matmul/plan/unit.h"

namespace warpmat::matmul {

struct Choice {
  std::vector<Schedule> schedules;  ///< the one that the cost model likes best comes first
  std::string reason;               ///< why they are not of the chip's best kind, or empty
};

/// Up to `count` schedules that agree with what is `wanted`. Refuses with the rule that is broken
/// if there is none.
Choice choose(const Problem& problem, const Unit& unit, const Schedule& wanted, size_t count = 1);

}  // namespace warpmat::matmul
