#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "sim/machine/zeros.h"
#include "target/launch.h"

// A run gives the result of its clusters one after another. Host threads run them side by side on
// the guess that none touches what another writes, and note enough to find out if that was wrong.
namespace warpmat::sim {

/// A bit for every four bytes of an allocation.
struct Footprint {
  static constexpr uint64_t bytes_per_bit = 4, bytes_per_word = 64 * bytes_per_bit;

  Zeros<uint64_t> words;

  /// For an access of 1 to 128 bytes that does not cross a multiple of 256.
  void add_aligned(uint64_t offset, uint64_t size) const {
    const uint64_t bits = (uint64_t{2} << (size - 1) / bytes_per_bit) - 1;
    words.data()[offset / bytes_per_word] |= bits << offset / bytes_per_bit % 64;
  }
  void add(uint64_t offset, uint64_t size) const;
};

class Speculation {
 public:
  struct Access {
    int thread;
    bool writes;
    bool in_order;  ///< after all earlier clusters have finished
  };

  Speculation(std::span<const Buffer> allocations, int threads);

  /// Ask before the access, so that what a write replaces is kept.
  Footprint& footprint(size_t allocation, Access access);

  // Once the threads have ended.
  bool has_failed() const;
  /// Gives every allocation its first contents again.
  void undo() const;

 private:
  struct Record {
    std::span<std::byte> bytes;
    std::vector<Footprint> footprints;  ///< [thread][writes][in_order]
    std::once_flag once;
    Zeros<std::byte> original;
  };

  static bool has_conflict(const Record& record);

  std::deque<Record> records_;
};

}  // namespace warpmat::sim
