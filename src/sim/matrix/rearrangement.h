#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "sim/machine/warp.h"
#include "warpmat/run.h"

namespace warpmat::sim {

/// The registers of a fragment, seen as words in the order [register][lane].
class Fragment {
 public:
  static constexpr int row_words = 32;

  Fragment() = default;
  Fragment(std::vector<Slot> slots, int lanes);

  const std::vector<Slot>& slots() const { return slots_; }
  /// The slots in pieces of `row_words`.
  const Slot* rows() const { return rows_.data(); }

 private:
  std::vector<Slot> slots_, rows_;
};

/// Moves fields of bits between a fragment and an array of words, as a layout says. The work is
/// planned once: 16 words are gathered into a strip, and the result is made of shifted strips.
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

  /// The array is aligned to 64 bytes, and lasts to a multiple of 32 words.
  void operator()(const Warp& warp, const Fragment& from, uint32_t* to) const {
    read_(*this, {warp, from.rows()}, {to});
  }
  void operator()(const Warp& warp, uint32_t* from, const Fragment& to) const {
    write_(*this, {from}, {warp, to.rows()});
  }

 private:
  static constexpr int lanes = 16;
  using Vector = std::array<uint32_t, lanes>;

  struct InRegisters {
    const Warp& warp;
    const Slot* rows;
    uint32_t* row(size_t index) const { return warp.row(rows[index]); }
  };
  struct InArray {
    uint32_t* words;
    uint32_t* row(size_t index) const { return words + index * Fragment::row_words; }
  };

  struct alignas(64) Part {
    Vector down, mask, up;
    uint32_t vector;
    bool is_first;  ///< of that vector's parts
  };

  /// A row that a strip draws on, with a bit for each word that it gives.
  struct Source {
    uint16_t row, words;
  };

  struct alignas(64) Strip {
    Vector words;
    uint16_t source_count, part_count;
    uint32_t whole;  ///< the vector of the result that it is, if `is_plain_`
    std::array<Source, lanes> sources;
  };

  template <class Gather, int sources, class From, class To>
  static void apply_with(const Rearrangement& plan, From from, To to);
  template <class Gather, class From, class To>
  static void apply(const Rearrangement& plan, From from, To to);
  template <class From, class To>
  static auto choose(HostVectors vectors) -> void (*)(const Rearrangement&, From, To);
  struct OneByOne;
  struct ByPermutes;

  std::vector<Strip> strips_;
  std::vector<Part> parts_;  ///< strip by strip
  size_t result_vectors_ = 0;
  int most_sources_ = 0;  ///< of any strip
  bool is_plain_ = true;  ///< only whole words move, each strip to one place
  void (*read_)(const Rearrangement&, InRegisters, InArray) = nullptr;
  void (*write_)(const Rearrangement&, InArray, InRegisters) = nullptr;
};

}  // namespace warpmat::sim
