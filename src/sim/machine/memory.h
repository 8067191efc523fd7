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

inline constexpr Space only_shared[] = {Space::shared};

/// Where in the host's memory each lane's bytes are.
using Places = std::array<const std::byte*, most_lanes>;

/// One instruction's way into memory, for reading or else for writing. It checks each access for
/// bounds, alignment and races, and counts it. A size is a power of two up to 32, and is the
/// alignment too.
class Memory {
 public:
  Memory(Warp& warp, Space space);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() {
    if (is_counting_) count();
  }

  /// The lanes act as one, so they do not race with each other.
  void as_whole_warp() { by_.stamp.lane = by_.warp.lane = Stamp::whole_warp; }
  /// The accesses are made by `agent`, and are complete once its clock has reached `time`.
  void as_agent(Agent agent, Time time) {
    by_.stamp.agent = agent;
    by_.stamp.time = time;
  }
  /// The reads see only what all of `issuers` know, and an ordinary write only after a
  /// fence.proxy.async.
  void through_async_proxy(std::span<const Warp> issuers);
  /// Faults unless addresses lie in these state spaces.
  void limit_to(std::span<const Space> spaces) { allowed_ = spaces; }

  void read(const Address& address, Mask lanes, uint32_t size, Places& found);
  template <uint32_t size>
  void write(const Address& address, Mask lanes, const Places& from);

  // For the units that move whole chunks of 16 bytes.
  const std::byte* read_range(int lane, uint64_t address, uint32_t size);
  std::byte* write_range(int lane, uint64_t address, uint32_t size);
  /// The chunks at these offsets from `address`, of which the highest is `last`.
  const std::byte* read_chunks(int lane, uint64_t address, std::span<const uint32_t> offsets,
                               uint32_t last);

  [[gnu::always_inline]] const std::byte* read(int lane, uint64_t address, uint32_t size) {
    const uint64_t offset = reach(lane, address, size, size, false);
    if (shadow_ != nullptr) watch(false, [&] { shadow_->read(lane, offset, size, by_); });
    return region_.bytes + offset;
  }

  [[gnu::always_inline]] void write(int lane, uint64_t address, const void* from, uint32_t size) {
    const uint64_t offset = reach(lane, address, size, size, true);
    std::byte* const to = region_.bytes + offset;
    if (shadow_ != nullptr) {
      const bool changes = std::memcmp(to, from, size) != 0;
      watch(true, [&] { shadow_->write(lane, offset, size, changes, by_); });
    }
    std::memcpy(to, from, size);
  }

  /// Checks bounds and alignment alone, and returns the offset into `region()`.
  [[gnu::always_inline]] uint64_t reach(int lane, uint64_t address, uint64_t size,
                                        uint32_t alignment, bool writes) {
    if (region_.space == Space::local) move_to_stack(lane);
    uint64_t offset = address - region_.start;
    if (offset >= region_.size || size > region_.size - offset || (address & (alignment - 1)) != 0)
        [[unlikely]] {
      offset = enter(lane, address, size, alignment, writes);
    }
    if (footprint_ != nullptr) footprint_->add(offset, size);
    if (is_counting_) [[unlikely]]
      note(offset, size);
    return offset;
  }
  std::byte* bytes_at(int lane, uint64_t address, uint64_t size, uint32_t alignment, bool writes) {
    const uint64_t offset = reach(lane, address, size, alignment, writes);
    return region_.bytes + offset;
  }
  /// For the statistics of shared memory, takes the instruction to have reached `size` bytes at
  /// each of these addresses instead, warp after warp.
  void count_as(std::span<const uint64_t> addresses, uint32_t size) const;
  const Region& region() const { return region_; }

 private:
  template <class Check>
  [[gnu::always_inline]] void watch(bool writes, Check check) const {
    try {
      check();
    } catch (const Conflict& conflict) {
      fail_race(conflict, writes);
    }
  }

  void move_to_stack(int lane) {
    region_.bytes = warp_.threads[lane].stack.data();
    region_.size = warp_.threads[lane].stack.size();
  }

  /// Checks all lanes at once. False unless they reach rightly into one region that they share.
  bool reach_together(const Address& address, uint32_t size, bool writes, Spread& at);
  uint64_t enter(int lane, uint64_t address, uint64_t size, uint32_t alignment, bool writes);
  [[noreturn]] void fail_race(const Conflict& conflict, bool writes) const;
  void note(uint64_t offset, uint64_t size);
  void count();

  Warp& warp_;
  Space space_;
  Region region_;
  Shadow* shadow_ = nullptr;
  Footprint* footprint_ = nullptr;
  Accessor by_;
  Clock known_to_proxy_;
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
