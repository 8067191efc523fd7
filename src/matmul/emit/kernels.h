#pragma once

#include "matmul/emit/builder.h"

// The body of each kind of kernel.
namespace warpmat::matmul {

struct Job {
  const Problem& problem;
  const Unit& unit;
  const Schedule& schedule;
  KernelLaunch launch;
};

void emit_staged(Builder& out, const Job& job);
void emit_wgmma(Builder& out, const Job& job);
void emit_tcgen05(Builder& out, const Job& job);

/// The maps that the last two take: A's, B's and, if it is stored that way, the result's.
std::vector<TensorMapArgument> tensor_maps_of(const Problem& problem, const Schedule& schedule);

/// The kernel that adds the parts of a split product in order, and applies the epilogue.
KernelLaunch sum_launch(const Problem& problem, int wave);
void emit_sum(Builder& out, const Job& job, const View& partial);

}  // namespace warpmat::matmul
