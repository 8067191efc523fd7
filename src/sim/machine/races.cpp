#include "sim/machine/races.h"

#include <algorithm>

namespace warpmat::sim {
namespace {

constexpr size_t most_deferred = 4096;

[[noreturn, gnu::noinline]] void race(int lane, uint32_t offset, Stamp earlier, bool wrote) {
  throw Conflict{lane, offset, earlier, wrote};
}

}  // namespace

bool Clock::covers(const Clock& other) const {
  for (size_t agent = 0; agent < other.times_.size(); ++agent) {
    if (of(agent) < other.times_[agent]) return false;
  }
  return true;
}

void Clock::advance(Agent agent, Time time) {
  if (agent >= times_.size()) times_.resize(agent + 1);
  times_[agent] = std::max(times_[agent], time);
}

void Clock::join(const Clock& other) {
  if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
  std::ranges::transform(other.times_, times_, times_.begin(), std::ranges::max);
}

void Clock::meet(const Clock& other, size_t agents) {
  for (size_t agent = 0; agent < std::min(agents, times_.size()); ++agent) {
    times_[agent] = std::min(times_[agent], other.of(agent));
  }
}

void Shadow::resize(size_t bytes) {
  const size_t chunks = (bytes + chunk_bytes - 1) / chunk_bytes;
  grains_.assign(chunks, chunk_bytes);
  whole_.assign(chunks, {});
  restart();
}

void Shadow::restart() {
  writes_.clear();
  deferred_.clear();
  is_settled_ = false;
}

void Shadow::synchronise(const Clock& known) {
  deferred_.clear();
  is_settled_ = known.covers(writes_);
}

void Shadow::split(uint32_t chunk, uint32_t grain) {
  for (uint32_t byte = 0; byte < 4; byte += grain) pieces_[byte].resize(whole_.size() * 4);
  const uint32_t old = grains_[chunk], start = chunk * chunk_bytes;
  for (uint32_t at = start; at < start + chunk_bytes; at += grain) {
    piece(at) = old == chunk_bytes ? whole_[chunk] : piece(at & ~(old - 1));
  }
  grains_[chunk] = grain;
}

template <class Visitor>
[[gnu::always_inline]] inline void Shadow::visit(uint32_t offset, uint32_t size, Visitor visitor) {
  if (size == chunk_bytes && grains_[offset / chunk_bytes] == chunk_bytes) [[likely]] {
    return visitor(whole_[offset / chunk_bytes]);
  }
  for (const uint32_t end = offset + size; offset < end;) {
    const uint32_t chunk = offset / chunk_bytes;
    if (size < grains_[chunk]) split(chunk, size);
    const uint32_t grain = grains_[chunk];
    visitor(grain == chunk_bytes ? whole_[chunk] : piece(offset));
    offset += grain;
  }
}

[[gnu::always_inline]] inline void Shadow::read_cells(int lane, uint32_t offset, uint32_t size,
                                                      const Accessor& by) {
  visit(offset, size, [&](Cell& cell) __attribute__((always_inline)) {
    if (!by.follows(cell.write)) race(lane, offset, cell.write, true);
    if (cell.read.agent != by.stamp.agent) cell.other_read = cell.read;
    cell.read = by.stamp;
  });
}

[[gnu::always_inline]] inline void Shadow::write_cells(int lane, uint32_t offset, uint32_t size,
                                                       bool changes, const Accessor& by) {
  bool all_stamped = true;
  visit(offset, size, [&](Cell& cell) __attribute__((always_inline)) {
    if (!by.follows(cell.write)) {
      if (changes) race(lane, offset, cell.write, true);
      cell.write = {};  // a reader may have the value from either writer
      all_stamped = false;
    } else if (changes || by.is_asynchronous()) {  // a pipeline is checked whatever its data
      if (!by.follows(cell.read)) race(lane, offset, cell.read, false);
      if (!by.follows(cell.other_read)) race(lane, offset, cell.other_read, false);
      cell = {.write = by.stamp};
    } else {
      all_stamped = false;
    }
  });
  const uint32_t chunk = offset / chunk_bytes;
  if (size == chunk_bytes && grains_[chunk] != chunk_bytes && all_stamped) {
    grains_[chunk] = chunk_bytes;
    whole_[chunk] = {.write = by.stamp};
  }
}

void Shadow::read(int lane, uint32_t offset, uint32_t size, const Accessor& by) {
  read_cells(lane, offset, size, by.in_lane(lane));
}

void Shadow::read_chunks(int lane, uint32_t start, std::span<const uint32_t> offsets,
                         const Accessor& by) {
  const Accessor one = by.in_lane(lane);
  for (const uint32_t offset : offsets) read_cells(lane, start + offset, chunk_bytes, one);
}

void Shadow::read(const Spread& at, uint32_t size, const Accessor& by) {
  if (is_settled_ && deferred_.size() < most_deferred) {
    // It need know nothing: it will be played back as if all that is written now came before.
    deferred_.push_back({at, size, {.stamp = by.stamp, .warp = by.warp, .start = UINT32_MAX}});
    return;
  }
  const Accessor all = by;  // which no store can then change
  for (const int lane : LanesOf{at.lanes})
    read_cells(lane, at.offsets[lane], size, all.in_lane(lane));
}

void Shadow::prepare_write(Stamp stamp) {
  writes_.advance(stamp.agent, stamp.time);
  is_settled_ = false;
  for (const auto& [at, size, by] : deferred_) read(at, size, by);
  deferred_.clear();
}

void Shadow::write(int lane, uint32_t offset, uint32_t size, bool changes, const Accessor& by) {
  prepare_write(by.stamp);
  const Accessor one = by.in_lane(lane);
  for (uint32_t done = 0; done < size; done += chunk_bytes) {
    write_cells(lane, offset + done, std::min(size, chunk_bytes), changes, one);
  }
}

void Shadow::write(const Spread& at, uint32_t size, Mask changing, const Accessor& by) {
  prepare_write(by.stamp);
  const Accessor all = by;
  for (const int lane : LanesOf{at.lanes}) {
    write_cells(lane, at.offsets[lane], size, has_lane(changing, lane), all.in_lane(lane));
  }
}

}  // namespace warpmat::sim
