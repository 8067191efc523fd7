#pragma once

#include <cstring>

#include "sim/machine/cluster.h"

namespace warpmat::sim {

/// An operand in brackets.
struct Address {
  Slot base;
  uint64_t offset = 0;
  Space space = Space::generic;

  uint64_t in(const Warp& warp, int lane) const {
    return base.is_wide ? warp.row<uint64_t>(base)[lane] + offset
                        : static_cast<uint32_t>(warp.row(base)[lane] + offset);
  }
};

/// A stretch of addresses with the bytes behind it.
struct Region {
  uint64_t start = 0, size = 0;
  std::byte* bytes = nullptr;
  Space space = Space::generic;  ///< never `cluster`: all shared memory is `shared`
  Block* block = nullptr;        ///< whose shared memory it is
};

/// One instruction's way into memory. It checks each access for bounds, alignment and races, and
/// counts it. A size is a power of two up to 32, and is the alignment too.
class Memory {
 public:
  Memory(Warp& warp, Space space);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    if (is_counting_) count();
  }

  /// The lanes act as one, so they do not race with each other.
  void as_whole_warp() { lane_override_ = Stamp::whole_warp; }
  /// The accesses are made by `agent`, and are complete once its clock has reached `time`.
  void as_agent(Agent agent, Time time) {
    by_.stamp.agent = agent;
    by_.stamp.time = time;
  }
  /// Faults unless addresses lie in these state spaces.
  void limit_to(std::span<const Space> spaces) { allowed_ = spaces; }

  [[gnu::always_inline]] const std::byte* read(int lane, uint64_t address, uint32_t size) {
    const uint64_t offset = reach(lane, address, size, size, false);
    if (shadow_ != nullptr) {
      watch(lane, offset, size, false,
            [&](const auto&... piece) __attribute__((always_inline)) { shadow_->read(piece...); });
    }
    return region_.bytes + offset;
  }

  [[gnu::always_inline]] void write(int lane, uint64_t address, const void* from, uint32_t size) {
    const uint64_t offset = reach(lane, address, size, size, true);
    std::byte* const to = region_.bytes + offset;
    if (shadow_ != nullptr) {
      const bool is_new = std::memcmp(to, from, size) != 0;
      watch(lane, offset, size, true, [&](const auto&... piece) __attribute__((always_inline)) {
        is_new ? shadow_->write(piece...) : shadow_->rewrite(piece...);
      });
    }
    std::memcpy(to, from, size);
  }

  /// Checks bounds and alignment alone, and returns the offset into `region()`.
  [[gnu::always_inline]] uint64_t reach(int lane, uint64_t address, uint64_t size,
                                        uint32_t alignment, bool writes) {
    uint64_t offset = address - region_.start;
    if (offset >= reusable_ || size > reusable_ - offset || (address & (alignment - 1)) != 0)
        [[unlikely]] {
      offset = enter(lane, address, size, alignment, writes);
    }
    if (is_counting_) [[unlikely]]
      note(offset, size);
    return offset;
  }
  const Region& region() const { return region_; }

 private:
  template <class Check>
  [[gnu::always_inline]] void watch(int lane, uint32_t offset, uint32_t size, bool writes,
                                    Check check) {
    Accessor by = by_;
    by.stamp.lane = by.warp.lane = lane | lane_override_;
    try {
      for (uint32_t done = 0; done < size; done += 16)
        check(offset + done, std::min(size, 16U), by);
    } catch (const Conflict& conflict) {
      fail_race(lane, offset, writes, conflict);
    }
  }

  uint64_t enter(int lane, uint64_t address, uint64_t size, uint32_t alignment, bool writes);
  [[noreturn]] void fail_race(int lane, uint32_t offset, bool writes, Conflict conflict) const;
  void note(uint64_t offset, uint64_t size);
  void count();

  Warp& warp_;
  Space space_;
  Region region_;
  uint64_t reusable_ = 0;  ///< the size of `region_`, or 0 if each access must look it up anew
  Shadow* shadow_ = nullptr;
  Accessor by_;
  int lane_override_ = 0;
  std::span<const Space> allowed_;
  bool is_counting_;
};

/// Brackets an atomic or volatile access, through which threads may signal to each other.
class StrongAccess {
 public:
  StrongAccess(Warp& warp, const Address& address);
  StrongAccess(const StrongAccess&) = delete;
  StrongAccess& operator=(const StrongAccess&) = delete;
  ~StrongAccess() { warp_.release(warp_.cluster->strong_accesses); }

 private:
  Warp& warp_;
};

}  // namespace warpmat::sim
