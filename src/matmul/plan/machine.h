#pragma once

#include "target/launch.h"

namespace warpmat::matmul {

/// Round, unmeasured figures for the best-known card with a chip. They only rank schedules:
/// a kernel is right on any card.
struct Machine {
  int processors;
  int half_products;  ///< multiply-adds of f16 in a processor's matrix units, in one cycle
  int memory_bytes;   ///< from DRAM, in one cycle
};

Machine machine_of(Chip chip);

}  // namespace warpmat::matmul
