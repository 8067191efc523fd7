// What `--stats` counts of an access: sectors of global memory, and conflicts of banks.
#include <algorithm>

#include "sim/machine/memory.h"

namespace warpmat::sim {
namespace {

/// What the current instruction has touched, for the statistics.
struct Touch {
  Space space;
  uint64_t address, size;
};
std::vector<Touch>& touches() {
  thread_local std::vector<Touch> list;
  return list;
}

/// The distinct pieces of `unit` bytes that some touches cover.
std::vector<uint64_t> units_of(std::span<const Touch> some, Space space, uint64_t unit) {
  std::vector<uint64_t> units;
  for (const Touch& touch : some) {
    if (touch.space != space) continue;
    for (uint64_t at = touch.address / unit; at * unit < touch.address + touch.size; ++at) {
      units.push_back(at);
    }
  }
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

}  // namespace

void Memory::note(uint64_t offset, uint64_t size) {
  touches().push_back({region_.space, region_.start + offset, size});
}

void Memory::count_as(std::span<const uint64_t> addresses, uint32_t size) const {
  if (region_.space != Space::shared) return;
  touches().clear();
  for (const uint64_t address : addresses) touches().push_back({Space::shared, address, size});
}

void Memory::count() {
  constexpr uint64_t sector_bytes = 32, banks = 32, bank_bytes = 4;
  SiteCounts& counts = warp_.cluster->counts[warp_.step->site];
  counts.sectors += units_of(touches(), Space::global, sector_bytes).size();
  std::erase_if(touches(), [](const Touch& touch) {
    return touch.space != Space::shared || touch.size > banks * bank_bytes;
  });
  // Shared memory serves 128 bytes' worth of lanes at a time, and one word of each bank in a pass.
  for (std::span<const Touch> rest = touches(); !rest.empty();) {
    const size_t together =
        std::clamp<size_t>(banks * bank_bytes / std::max(rest[0].size, bank_bytes), 1, rest.size());
    std::array<uint64_t, banks> words{};
    for (const uint64_t word : units_of(rest.first(together), Space::shared, bank_bytes)) {
      ++words[word % banks];
    }
    counts.bank_conflicts += std::max<uint64_t>(std::ranges::max(words), 1) - 1;
    rest = rest.subspan(together);
  }
  touches().clear();
}

}  // namespace warpmat::sim
