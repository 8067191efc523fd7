#pragma once

#include "matmul/plan/unit.h"

// What a block needs under a schedule. The cost model and the kernels both go by this.
namespace warpmat::matmul {

/// The warps that multiply, for wgmma, or that empty tensor memory, and the rows that each has.
int result_warps(const Schedule& schedule);
inline int result_rows(const Schedule& schedule) { return schedule.m / result_warps(schedule); }

int threads(const Unit& unit, const Schedule& schedule);

/// A factor's tile in one stage of shared memory.
struct Lines {
  int count, pitch;

  int bytes() const { return count * pitch; }
};

Lines lines_of(const Unit& unit, const Schedule& schedule, const View& factor);
int stage_bytes(const Problem& problem, const Unit& unit, const Schedule& schedule);

/// A warp's sums leave a staged block in slabs of at most this many, through shared memory.
inline constexpr int slab_elements = 1024, slab_padding = 32, most_slab_rows = 32;

/// The room that a warp has for results on their way out.
int outgoing_bytes(const Problem& problem, const Schedule& schedule);

inline constexpr int barrier_bytes = 256, most_stages = 12;

int shared_bytes(const Problem& problem, const Unit& unit, const Schedule& schedule);

}  // namespace warpmat::matmul
