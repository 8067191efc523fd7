#pragma once

#include <cstdint>
#include <string_view>

#include "catalog/form.h"

// How each chip's matrix unit adds up d = c + a[0] b[0] + ... + a[k-1] b[k-1], to the bit.
// docs/simulator.md states the rules and names their sources.
namespace warpmat::catalog {

enum class Summation : uint8_t {
  integer,
  fma_chain,     ///< one IEEE fused multiply-add for each k
  fused,         ///< NVIDIA: align a group's products and the sum so far, truncate, add, round
  fused_halves,  ///< the same as f16, first where k % 4 < 2, then the rest, and C added last
  fused_runs,    ///< the same with each 16 products first summed exactly into one term
  f32_chain,     ///< the products one after another in f32, and C last
  exact,         ///< each group and the sum so far, exactly, rounded once
  flushed_tree,  ///< CDNA2: a tree of f32 additions that flush subnormals
  two_stage,     ///< CDNA3: the products are aligned and added first, and then the sum so far
  two_stage_by_parity,  ///< the same, with the even and the odd k first added apart
};

enum class Evidence : uint8_t {
  recorded,   ///< reproduces dot products that were recorded on this kind of chip
  described,  ///< follows a published description
  assumed,    ///< nothing is known, and `stand_in` says what is used instead
};

struct Numerics {
  static constexpr int no_limit = -1000;

  Summation summation;
  Evidence evidence;
  int group = 1;                ///< columns of A in one step, counting those that are not stored
  int fraction_bits = 0;        ///< kept below the alignment exponent
  int min_exponent = no_limit;  ///< the least alignment exponent
  std::string_view stand_in;
};

/// For a product of `a` by `b` into `d`, which for some forms only a descriptor tells.
Numerics numerics(const Form& form, Chip chip, Elem a, Elem b, Elem d);

}  // namespace warpmat::catalog
