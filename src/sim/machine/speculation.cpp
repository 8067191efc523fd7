#include "sim/machine/speculation.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace warpmat::sim {
namespace {

constexpr size_t kinds = 4;

constexpr size_t kind_of(bool writes, bool in_order) {
  return (writes ? 2 : 0) + (in_order ? 1 : 0);
}

/// Results mostly start as zeros, whose copy then costs nothing.
Zeros<std::byte> copy_of(std::span<const std::byte> bytes) {
  static constexpr std::array<std::byte, 4096> page{};
  Zeros<std::byte> copy(bytes.size());
  for (size_t at = 0; at < bytes.size(); at += page.size()) {
    const size_t size = std::min(page.size(), bytes.size() - at);
    if (std::memcmp(&bytes[at], &page, size) != 0) std::memcpy(copy.data() + at, &bytes[at], size);
  }
  return copy;
}

}  // namespace

void Footprint::add(uint64_t offset, uint64_t size) const {
  constexpr uint64_t piece = 128;
  for (uint64_t at = offset / bytes_per_bit * bytes_per_bit, end = offset + size; at < end;) {
    const uint64_t next = std::min(end, (at / piece + 1) * piece);
    add_aligned(at, next - at);
    at = next;
  }
}

Speculation::Speculation(std::span<const Buffer> allocations, int threads) {
  for (const Buffer& allocation : allocations) {
    Record& record = records_.emplace_back();
    record.bytes = allocation.bytes;
    record.footprints.resize(threads * kinds);
  }
}

Footprint& Speculation::footprint(size_t allocation, Access access) {
  Record& record = records_[allocation];
  Footprint& found =
      record.footprints[access.thread * kinds + kind_of(access.writes, access.in_order)];
  if (found.words.data() == nullptr) {
    if (access.writes)
      std::call_once(record.once, [&] { record.original = copy_of(record.bytes); });
    found.words = Zeros<uint64_t>(record.bytes.size() / Footprint::bytes_per_word + 1);
  }
  return found;
}

/// Whether one thread wrote what another touched, and not both in order.
bool Speculation::has_conflict(const Record& record) {
  if (record.original.data() == nullptr) return false;
  for (size_t word = 0; word <= record.bytes.size() / Footprint::bytes_per_word; ++word) {
    uint64_t touched = 0, written = 0, touched_early = 0, written_early = 0;
    for (size_t first = 0; first < record.footprints.size(); first += kinds) {
      const auto bits = [&](bool writes, bool in_order) {
        const uint64_t* words = record.footprints[first + kind_of(writes, in_order)].words.data();
        return words != nullptr ? words[word] : 0;
      };
      const uint64_t writes_early = bits(true, false),
                     touches_early = writes_early | bits(false, false);
      const uint64_t writes = writes_early | bits(true, true),
                     touches = writes | touches_early | bits(false, true);
      if (((writes_early & touched) | (touches_early & written) | (writes & touched_early) |
           (touches & written_early)) != 0)
        return true;
      touched |= touches;
      written |= writes;
      touched_early |= touches_early;
      written_early |= writes_early;
    }
  }
  return false;
}

bool Speculation::has_failed() const { return std::ranges::any_of(records_, has_conflict); }

void Speculation::undo() const {
  for (const Record& record : records_) {
    if (record.original.data() == nullptr) continue;
    std::copy_n(record.original.data(), record.bytes.size(), record.bytes.data());
  }
}

}  // namespace warpmat::sim
