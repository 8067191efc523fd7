#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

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
  void advance(Agent agent, Time time);
  void join(const Clock& other);
  void clear() { times_.clear(); }

 private:
  std::vector<Time> times_;
};

struct Stamp {
  /// For an access that the lanes of a warp make as one.
  static constexpr int whole_warp = 63;
  static constexpr int most_agents = 1024;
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
  const Clock* known = nullptr;
  Time start = 0;  ///< stamps up to this are of earlier blocks

  [[gnu::always_inline]] bool follows(Stamp earlier) const {
    if (earlier.time <= start) return true;
    if (earlier.agent != warp.agent) return earlier.time <= known->of(earlier.agent);
    return earlier.time != warp.time || earlier.lane == warp.lane ||
           earlier.lane == Stamp::whole_warp || warp.lane == Stamp::whole_warp;
  }
};

struct Conflict {
  Stamp earlier;
  bool earlier_wrote;
};

/// The history of one block's shared memory. Accesses are aligned and of 1 to 16 bytes. A chunk of
/// 16 has one cell until a narrower access splits it, which keeps tile traffic cheap.
class Shadow {
 public:
  void resize(size_t bytes);

  /// Each throws a `Conflict` if the access is a race.
  [[gnu::always_inline]] void read(uint32_t offset, uint32_t size, const Accessor& by) {
    visit(offset, size, [&](Cell& cell) {
      if (!by.follows(cell.write)) throw Conflict{cell.write, true};
      if (cell.read.agent != by.stamp.agent) cell.other_read = cell.read;
      cell.read = by.stamp;
    });
  }

  [[gnu::always_inline]] void write(uint32_t offset, uint32_t size, const Accessor& by) {
    visit(offset, size, [&](Cell& cell) {
      if (!by.follows(cell.write)) throw Conflict{cell.write, true};
      if (!by.follows(cell.read)) throw Conflict{cell.read, false};
      if (!by.follows(cell.other_read)) throw Conflict{cell.other_read, false};
      cell = {.write = by.stamp};
    });
    if (size == chunk_bytes && grains_[offset / chunk_bytes] != chunk_bytes) {
      grains_[offset / chunk_bytes] = chunk_bytes;
      whole_[offset / chunk_bytes] = {.write = by.stamp};
    }
  }

  /// A write of the value that is already there. It races with nothing, and whoever reads the value
  /// may have it from either writer.
  void rewrite(uint32_t offset, uint32_t size, const Accessor& by) {
    visit(offset, size, [&](Cell& cell) {
      if (!by.follows(cell.write)) cell.write = {};
    });
  }

 private:
  static constexpr uint32_t chunk_bytes = 16;

  struct Cell {
    Stamp write, read, other_read;
  };

  template <class Visitor>
  [[gnu::always_inline]] void visit(uint32_t offset, uint32_t size, Visitor visitor) {
    const uint32_t chunk = offset / chunk_bytes;
    if (size < grains_[chunk]) split(chunk, size);
    const uint32_t grain = grains_[chunk];
    for (uint32_t at = offset; at < offset + size; at += grain) {
      visitor(grain == chunk_bytes ? whole_[chunk] : piece(at));
    }
  }

  /// Cells of words lie together, since few kernels go below them.
  Cell& piece(uint32_t offset) { return pieces_[offset % 4][offset / 4]; }
  void split(uint32_t chunk, uint32_t grain);

  std::vector<uint8_t> grains_;
  std::vector<Cell> whole_;
  std::vector<Cell> pieces_[4];
};

}  // namespace warpmat::sim
