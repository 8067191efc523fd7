#pragma once

#include "catalog/descriptors.h"
#include "sim/machine/memory.h"

namespace warpmat::sim {

/// Some rows of A or columns of B, of a matrix that a descriptor places in shared memory.
struct SharedTile {
  const catalog::BitFields* format;
  uint64_t descriptor;
  bool transposed;
  int first, count, k;
  int element_bits, slot_bits;

  auto operator<=>(const SharedTile&) const = default;
};

/// Makes what `memory` reads part of the work that `issuers` have given to a matrix unit.
void read_asynchronously(Memory& memory, std::span<Warp> issuers, AgentKind unit);

/// Reads each element into a word of its own, at `mn * mn_stride + k * k_stride`.
void read_shared_tile(Warp& warp, Memory& memory, uint32_t block_rank, const SharedTile& tile,
                      uint32_t* to, int mn_stride, int k_stride);

/// Joins each `per_word` of the `k` columns of a panel into one, in place.
void pack_kept(uint32_t* panel, int k, int per_word, int slot_bits);

/// Spreads out sparse A. `kept` has the stored half of each `group` columns in one word and `meta`
/// their positions, both as [k / group][16]; each element of `a` and `stored` gets a word.
void expand_sparse(const Warp& warp, const uint32_t* kept, const uint32_t* meta, int k, int group,
                   int slot_bits, uint32_t* a, uint32_t* stored);

}  // namespace warpmat::sim
