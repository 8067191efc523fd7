#pragma once

#include <cstdint>

#include "catalog/numerics.h"
#include "sim/arithmetic/formats.h"
#include "warpmat/run.h"

// Every matrix instruction comes down to products of this one shape: 16 rows by n by k.
namespace warpmat::sim {

inline constexpr int panel_rows = 16;
inline constexpr int longest_k = 256;

struct Product {
  int n, k;  ///< n is a multiple of 4
  Elem a, b, c, d;
  catalog::Arithmetic arithmetic;
  catalog::Numerics numerics;
  Elem scale_a = Elem::ue8m0, scale_b = Elem::ue8m0;
};

/// The operands, with each element in the low bits of a word, or for f64 in two words. Each may be
/// read up to the next multiple of 16 words.
struct Panels {
  const uint32_t* a;  ///< [k][16]
  const uint32_t* b;  ///< [n][k]
  uint32_t* c;        ///< [n][16], and D afterwards
  /// [k][16], for sparse A: 0 where it stores nothing, so that B's element there has no effect.
  const uint32_t* stored = nullptr;
  const uint32_t* scale_a = nullptr;  ///< [k / scale_block][16]
  const uint32_t* scale_b = nullptr;  ///< [n][k / scale_block]
};

/// One element of D for inputs of up to 32 bits, by the plain statement of its rule.
uint32_t dot(const Product& product, const Panels& panels, int row, int col);

/// All of D, with the same bits.
void multiply(const Product& product, const Panels& panels, HostVectors vectors);

/// The part of `multiply` for AMD's floating-point rules and for scaled products into f32.
void multiply_wide(const Product& product, const Panels& panels, HostVectors vectors);

/// A shortcut for most of that, if the factors allow it. Says whether they did.
bool multiply_mild(const Product& product, const Panels& panels, HostVectors vectors);

}  // namespace warpmat::sim
