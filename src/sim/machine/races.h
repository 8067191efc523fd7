#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "sim/machine/lanes.h"

// Finds races on shared memory with vector clocks. An agent is a warp, or a unit that works behind
// its back. Each access leaves a stamp, and must know of the stamps that it conflicts with.
namespace warpmat::sim {

using Time = uint32_t;
using Agent = uint16_t;

enum class AgentKind : uint8_t { warp, copy, bulk_copy, wgmma, tensor_core };

/// For each agent, the time up to which its accesses are known to be complete.
class Clock {
 public:
  Time of(Agent agent) const { return agent < times_.size() ? times_[agent] : 0; }
  std::span<const Time> times() const { return times_; }
  bool covers(const Clock& other) const;

  void advance(Agent agent, Time time);
  void join(const Clock& other);
  /// Forgets what `other` does not know, of the first `agents`.
  void meet(const Clock& other, size_t agents = SIZE_MAX);
  void clear() { times_.clear(); }

 private:
  std::vector<Time> times_;
};

struct Stamp {
  /// For an access that the lanes of a warp make as one.
  static constexpr int whole_warp = 63;
  static constexpr int most_agents = 1023, nobody = most_agents;
  static constexpr uint32_t unknown_site = 0xffff;

  uint64_t time : 32 = 0;
  uint64_t agent : 10 = 0;
  uint64_t lane : 6 = 0;
  uint64_t site : 16 = 0;
};

/// Who is accessing, and what has happened before.
struct Accessor {
  Stamp stamp;  ///< what the access leaves behind
  Stamp warp;   ///< what the warp that issued it would leave now
  std::span<const Time> known;
  Time start = 0;  ///< stamps up to this are of earlier blocks

  bool is_asynchronous() const { return stamp.agent != warp.agent; }

  [[gnu::always_inline]] Accessor in_lane(int lane) const {
    const auto bits = std::bit_cast<uint64_t>(Stamp{.lane = static_cast<uint64_t>(lane)});
    const auto with_lane = [&](Stamp one) {
      return std::bit_cast<Stamp>(std::bit_cast<uint64_t>(one) | bits);
    };
    return {with_lane(stamp), with_lane(warp), known, start};
  }

  [[gnu::always_inline]] bool follows(Stamp earlier) const {
    if (earlier.agent < known.size() && earlier.time <= known[earlier.agent]) return true;
    if (earlier.time <= start) return true;
    return earlier.agent == warp.agent &&
           (earlier.time != warp.time || earlier.lane == warp.lane ||
            earlier.lane == Stamp::whole_warp || warp.lane == Stamp::whole_warp);
  }
};

struct Conflict {
  int lane;
  uint32_t offset;
  Stamp earlier;
  bool earlier_wrote;
};

inline constexpr uint32_t chunk_bytes = 16;

/// Where some lanes reach into one stretch of memory.
struct Spread {
  Mask lanes;
  std::array<uint32_t, most_lanes> offsets;
};

/// The history of one block's shared memory: for each place, its last write and the last reads by
/// two agents. A chunk of 16 bytes has one cell until a narrower access splits it, which keeps tile
/// traffic cheap.
class Shadow {
 public:
  void resize(size_t bytes);
  /// Prepares for another block. The stamps stay, since times only grow.
  void restart();

  // A size is a power of two and the alignment, or else both are multiples of 16. Each throws a
  // `Conflict` if it is a race. A lane whose write changes nothing races with no other write.
  void read(int lane, uint32_t offset, uint32_t size, const Accessor& by);
  void read(const Spread& at, uint32_t size, const Accessor& by);
  void read_chunks(int lane, uint32_t start, std::span<const uint32_t> offsets, const Accessor& by);
  void write(int lane, uint32_t offset, uint32_t size, bool changes, const Accessor& by);
  void write(const Spread& at, uint32_t size, Mask changing, const Accessor& by);

  /// Every warp that can reach this memory has met at a barrier, and now knows `known`.
  void synchronise(const Clock& known);

 private:
  struct Cell {
    Stamp write, read, other_read;
  };

  struct DeferredRead {
    Spread at;
    uint32_t size;
    Accessor by;
  };

  template <class Visitor>
  void visit(uint32_t offset, uint32_t size, Visitor visitor);
  void read_cells(int lane, uint32_t offset, uint32_t size, const Accessor& by);
  void write_cells(int lane, uint32_t offset, uint32_t size, bool changes, const Accessor& by);
  void prepare_write(Stamp stamp);

  /// Cells of words lie together, since few kernels go below them.
  Cell& piece(uint32_t offset) { return pieces_[offset % 4][offset / 4]; }
  void split(uint32_t chunk, uint32_t grain);

  std::vector<uint8_t> grains_;
  std::vector<Cell> whole_;
  std::array<std::vector<Cell>, 4> pieces_;

  // From a barrier that follows every write until the next write, no read can race. Reads are then
  // only listed, and leave no stamps at all if another barrier comes first.
  Clock writes_;
  bool is_settled_ = false;
  std::vector<DeferredRead> deferred_;
};

}  // namespace warpmat::sim
