#include "sim/machine/races.h"

#include <algorithm>

namespace warpmat::sim {

void Clock::advance(Agent agent, Time time) {
  if (agent >= times_.size()) times_.resize(agent + 1);
  times_[agent] = std::max(times_[agent], time);
}

void Clock::join(const Clock& other) {
  if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
  for (size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
}

void Shadow::resize(size_t bytes) {
  const size_t chunks = (bytes + chunk_bytes - 1) / chunk_bytes;
  grains_.assign(chunks, chunk_bytes);
  whole_.assign(chunks, {});
}

void Shadow::split(uint32_t chunk, uint32_t grain) {
  for (uint32_t byte = 0; byte < 4; byte += grain) pieces_[byte].resize(whole_.size() * 4);
  const uint32_t old = grains_[chunk], start = chunk * chunk_bytes;
  for (uint32_t at = start; at < start + chunk_bytes; at += grain) {
    piece(at) = old == chunk_bytes ? whole_[chunk] : piece(at & ~(old - 1));
  }
  grains_[chunk] = grain;
}

}  // namespace warpmat::sim
