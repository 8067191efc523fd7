#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "warpmat/run.h"

namespace warpmat::sim {

/// Moves fields of bits from one array of words to another, as a layout says. The work is planned
/// once: 16 words are gathered into a strip, and each vector of the result is made of shifted
/// strips.
class Rearrangement {
 public:
  struct Field {
    size_t from, to;  ///< in bits
    int width;
  };

  Rearrangement() = default;
  Rearrangement(std::span<const Field> fields, size_t result_words, HostVectors vectors);

  /// A multiple of 16. Whatever no field fills is zero.
  size_t result_words() const { return result_vectors_ * lanes; }
  /// `from` may be read up to the next multiple of 32 words. `to` is aligned to 64 bytes.
  void operator()(const uint32_t* from, uint32_t* to) const { apply_(*this, from, to); }

 private:
  static constexpr int lanes = 16;
  using Vector = std::array<uint32_t, lanes>;

  struct alignas(64) Part {
    Vector down, mask, up;
    uint32_t vector;
    bool is_first;  ///< of that vector's parts
  };

  struct alignas(64) Strip {
    Vector words;
    std::vector<Part> parts;
  };

  static void apply(const Rearrangement& plan, const uint32_t* from, uint32_t* to);

  std::vector<Strip> strips_;
  size_t result_vectors_ = 0;
  void (*apply_)(const Rearrangement&, const uint32_t*, uint32_t*) = nullptr;
};

}  // namespace warpmat::sim
