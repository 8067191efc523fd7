#include "sim/matrix/shared_matrix.h"

#include <map>

#include "sim/arithmetic/product.h"
#include "sim/machine/address_map.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

/// The chunks of a tile, in the order in which the hardware reads them: eight rows at a time.
struct Chunks {
  struct Element {
    int16_t mn, k;
  };

  uint32_t start = 0, last = 0;
  std::vector<uint32_t> offsets;  ///< from `start`
  std::vector<Element> firsts;
};

/// A kernel cycles through a few descriptors, so what each means is worked out once.
const Chunks& chunks_of(const Warp& warp, const SharedTile& tile) {
  constexpr size_t most_kept = 4096;
  thread_local std::map<SharedTile, Chunks> known;
  if (const auto found = known.find(tile); found != known.end()) return found->second;
  const std::optional matrix =
      catalog::decode_descriptor(*tile.format, tile.descriptor, tile.transposed);
  if (!matrix)
    warp.fault(-1, formatted("the descriptor {:#018x} has no valid swizzle", tile.descriptor));
  if (tile.transposed && tile.first * tile.slot_bits % (8 * chunk_bytes) != 0) {
    warp.fault(-1, "the simulator does not cover a transposed tile that starts inside 16 bytes");
  }
  if (known.size() == most_kept) known.clear();
  Chunks& chunks = known[tile];
  const int elements = static_cast<int>(chunk_bytes) * 8 / tile.slot_bits;
  const auto [length, rows] =
      tile.transposed ? std::pair(tile.count, tile.k) : std::pair(tile.k, tile.count);
  for (int along = 0; along < length; along += elements) {
    for (int row = 0; row < rows; ++row) {
      const auto [mn, k] = tile.transposed ? std::pair(along, row) : std::pair(row, along);
      chunks.offsets.push_back(
          matrix->bit_address(tile.first + mn, k, tile.element_bits, tile.slot_bits) / 8);
      chunks.firsts.push_back({static_cast<int16_t>(mn), static_cast<int16_t>(k)});
    }
  }
  chunks.start = std::ranges::min(chunks.offsets);
  for (uint32_t& offset : chunks.offsets) offset -= chunks.start;
  chunks.last = std::ranges::max(chunks.offsets);
  return chunks;
}

template <class T>
void widen(const std::byte* chunk, uint32_t* to, int stride) {
  std::array<T, chunk_bytes / sizeof(T)> elements;
  std::memcpy(&elements, chunk, chunk_bytes);
  if (stride == 1) {
    for (size_t i = 0; i < elements.size(); ++i) to[i] = elements[i];
  } else {
    for (size_t i = 0; i < elements.size(); ++i) to[i * stride] = elements[i];
  }
}

}  // namespace

void read_asynchronously(Memory& memory, std::span<Warp> issuers, AgentKind unit) {
  const AsyncQueue& queue = issuers.front().queue(unit);
  memory.as_whole_warp();
  memory.as_agent(queue.agent, queue.open);
  memory.through_async_proxy(issuers);
}

void read_shared_tile(Warp& warp, Memory& memory, uint32_t block_rank, const SharedTile& tile,
                      uint32_t* to, int mn_stride, int k_stride) {
  const int stride = tile.transposed ? mn_stride : k_stride;
  const int elements = static_cast<int>(chunk_bytes) * 8 / tile.slot_bits;
  const Chunks& chunks = chunks_of(warp, tile);
  const std::byte* const start =
      memory.read_chunks(warp.first_active(), block_rank * address_map::block_stride + chunks.start,
                         chunks.offsets, chunks.last);
  for (size_t index = 0; index < chunks.offsets.size(); ++index) {
    const std::byte* const bytes = start + chunks.offsets[index];
    const Chunks::Element chunk = chunks.firsts[index];
    uint32_t* const first = to + chunk.mn * mn_stride + chunk.k * k_stride;
    const int wanted = tile.transposed ? std::min(elements, tile.count - chunk.mn) : elements;
    switch (wanted == elements ? tile.element_bits : 0) {
      case 32: widen<uint32_t>(bytes, first, stride); break;
      case 16: widen<uint16_t>(bytes, first, stride); break;
      case 8: widen<uint8_t>(bytes, first, stride); break;
      default:
        __uint128_t all = 0;
        std::memcpy(&all, bytes, chunk_bytes);
        for (int i = 0; i < wanted; ++i)
          first[i * stride] = all >> i * tile.element_bits & first_lanes(tile.element_bits);
    }
  }
}

void pack_kept(uint32_t* panel, int k, int per_word, int slot_bits) {
  for (int col = 0; col < k; ++col) {
    for (int row = 0; row < panel_rows; ++row) {
      uint32_t& word = panel[col / per_word * panel_rows + row];
      const uint32_t element = panel[col * panel_rows + row];
      word = col % per_word == 0 ? element : word | element << col % per_word * slot_bits;
    }
  }
}

void expand_sparse(const Warp& warp, const uint32_t* kept, const uint32_t* meta, int k, int group,
                   int slot_bits, uint32_t* a, uint32_t* stored) {
  // A position counts quarters of the group, each of which may be half an element, or two.
  const int quarter = group * slot_bits / 4;
  const uint64_t quarter_mask = first_lanes(quarter);
  const bool is_nvidia = vendor_of(warp.program->target.chip) == Vendor::nvidia;
  for (int i = 0; i < k / group * panel_rows; ++i) {
    const uint32_t first = meta[i] % 4, second = meta[i] / 4 % 4;
    const bool is_valid = slot_bits == 32 ? first % 2 == 0 && second == first + 1 : first != second;
    if (!is_valid && is_nvidia) {
      warp.fault(-1, formatted("the sparsity metadata {:#06b} of row {} is not valid", meta[i] % 16,
                               i % panel_rows));
    }
    const uint64_t values = (kept[i] & quarter_mask) << first * quarter |
                            (kept[i] >> quarter & quarter_mask) << second * quarter;
    const uint64_t present = quarter_mask << first * quarter | quarter_mask << second * quarter;
    for (int j = 0; j < group; ++j) {
      const int at = (i / panel_rows * group + j) * panel_rows + i % panel_rows;
      a[at] = values >> j * slot_bits & first_lanes(slot_bits);
      stored[at] = present >> j * slot_bits & 1;
    }
  }
}

}  // namespace warpmat::sim
