#pragma once

#include "matmul/emit/work.h"

namespace warpmat::matmul {

/// The tile of each output that the `sums` at a place give, held as they are.
std::vector<Fragment> apply_epilogue(Builder& out, const Problem& problem, const Fragment& sums,
                                     const Place& place);

/// The same, and stores them from the registers.
void finish(Builder& out, const Problem& problem, const Fragment& sums, const Place& place);

}  // namespace warpmat::matmul
