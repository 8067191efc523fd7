#pragma once

#include "catalog/form.h"
#include "tile/plan/plan.h"

// A product is the same with its k in another order, or with the columns of B and C in another, if
// both tiles agree. So a lane can hold neighbours in memory, which one access then reaches.
namespace warpmat::tile {

/// A lane's elements of A and B follow each other along k.
void reorder_k(Recipe& recipe);
/// A piece of B and C is two instructions wide, and they take turns at pairs of its columns.
void reorder_columns(Recipe& recipe);

/// Where the elements are after `transposer` has been applied to each word, if it can be.
std::optional<Distribution> transposed_by(const catalog::Form& transposer, Distribution held);

}  // namespace warpmat::tile
