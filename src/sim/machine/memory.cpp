#include "sim/machine/memory.h"

#include <algorithm>

#include "sim/machine/address_map.h"
#include "sim/machine/lanewise.h"
#include "sim/machine/vectors.h"
#include "support/few.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using namespace address_map;

/// The region that an address is meant for, whether or not it lies inside. Empty if there is none.
Region region_near(Warp& warp, int lane, Space space, uint64_t address) {
  Grid& grid = warp.cluster->grid;
  uint64_t shift = 0;
  if (space == Space::generic) {
    space = space_of_generic(address);
    if (space != Space::global) shift = window;
  } else if (space == Space::param && space_of_short(address) == Space::local) {
    space = Space::local;  // the parameters of calls are on the stack
  }
  const auto region = [&](uint64_t start, std::span<std::byte> bytes) {
    return Region{start + shift, bytes.size(), bytes.data(), space};
  };
  switch (space) {
    case Space::local: return region(local_start, warp.threads[lane].stack);
    case Space::constant: return region(constant_start, grid.constant_memory);
    case Space::param: return region(parameter_start, grid.parameters);
    case Space::shared:
    case Space::cluster: {
      uint64_t rank = (address - shift) / block_stride;
      const bool is_own = space == Space::shared || rank >= warp.cluster->blocks.size();
      Block& block = is_own ? *warp.block : warp.cluster->blocks[rank];
      if (rank != 0) rank = block.rank;  // matrix descriptors leave the rank out
      return {shift + rank * block_stride + shared_start, block.shared.size(), block.shared.data(),
              Space::shared, &block};
    }
    default:
      const uint64_t index = allocation_near(address);
      if (index >= grid.allocations.size()) return {};
      return region(allocation_start(index), grid.allocations[index].bytes);
  }
}

std::string name_of(const Region& region, const Warp& warp) {
  if (region.space == Space::global) {
    return warp.cluster->grid.allocations[allocation_near(region.start)].name;
  }
  if (region.block != nullptr && region.block != warp.block) {
    return formatted("the shared memory of block {}", region.block->position);
  }
  return formatted("{} memory", region.space);
}

/// Gives each lane's offset from `start`, and sets `wrong` for those above `last` or misaligned.
template <class Word>
[[gnu::always_inline]] inline void spread(const Word* bases, int lanes, Word start, Word last,
                                          Word size, uint32_t* offsets, Mask& wrong) {
#pragma GCC unroll 1
  for (int first = 0; first < lanes; first += 32, bases += 32, offsets += 32) {
    uint32_t half = 0;
#pragma omp simd reduction(| : half)
    for (int lane = 0; lane < 32; ++lane) {
      const Word offset = bases[lane] - start;
      offsets[lane] = offset;
      half |= bit_of_lane[lane] & (offset > last || (offset & (size - 1)) != 0 ? ~0U : 0);
    }
    wrong |= Mask{half} << first;
  }
}

}  // namespace

Memory::Memory(Warp& warp, Space space)
    : warp_(warp), space_(space), is_counting_(!warp.cluster->counts.empty()) {
  by_.warp.time = warp.time;
  by_.warp.agent = warp.agent;
  by_.warp.site = std::min(warp.step->site, Stamp::unknown_site);
  by_.stamp = by_.warp;
  by_.known = warp.known.times();
  by_.start = warp.cluster->start_time;
  // The lanes of an AMD wave run in lockstep.
  if (vendor_of(warp.program->target.chip) == Vendor::amd) as_whole_warp();
}

void Memory::through_async_proxy(std::span<const Warp> issuers) {
  Cluster& cluster = *warp_.cluster;
  if (!cluster.grid.options.check_races) return;
  for (const Warp& issuer : issuers) {
    Clock known = issuer.known;
    known.advance(issuer.agent, issuer.time);
    if (&issuer != issuers.data()) known.meet(known_to_proxy_);
    known_to_proxy_ = std::move(known);
  }
  known_to_proxy_.meet(cluster.fenced, cluster.blocks.size() * warp_.block->warps.size());
  by_.known = known_to_proxy_.times();
  by_.warp.agent = Stamp::nobody;
}

bool Memory::reach_together(const Address& address, uint32_t size, bool writes, Spread& at) {
  if (is_counting_ || at.lanes == 0) return false;
  const int first = std::countr_zero(at.lanes);
  enter(first, address.in(warp_, first), size, size, writes);
  if (region_.space == Space::local) return false;

  Mask wrong = 0;
  const auto with = [&]<class Word>(Word) {
    const uint64_t last = std::min<uint64_t>(region_.size - size, UINT32_MAX);
    compiled_for<spread<Word>, const Word*, int, Word, Word, Word, uint32_t*, Mask&>(
        warp_.cluster->grid.vectors)(warp_.row<Word>(address.base), warp_.lanes,
                                     region_.start - address.offset, last, size, at.offsets.data(),
                                     wrong);
  };
  address.base.is_wide ? with(uint64_t{}) : with(uint32_t{});
  if ((wrong & at.lanes) != 0) return false;
  if (const Footprint* footprint = footprint_) {
    for (const int lane : LanesOf{at.lanes}) footprint->add_aligned(at.offsets[lane], size);
  }
  return true;
}

void Memory::read(const Address& address, Mask lanes, uint32_t size, Places& found) {
  Spread at;
  at.lanes = lanes;
  if (!reach_together(address, size, false, at)) {
    for (const int lane : LanesOf{lanes}) found[lane] = read(lane, address.in(warp_, lane), size);
    return;
  }
  if (shadow_ != nullptr) watch(false, [&] { shadow_->read(at, size, by_); });
  const std::byte* const bytes = region_.bytes;
  for_each_lane(lanes, [&](int lane) { found[lane] = bytes + at.offsets[lane]; });
}

template <uint32_t size>
void Memory::write(const Address& address, Mask lanes, const Places& from) {
  Spread at;
  at.lanes = lanes;
  if (!reach_together(address, size, true, at)) {
    for (const int lane : LanesOf{lanes}) write(lane, address.in(warp_, lane), from[lane], size);
    return;
  }
  std::byte* const bytes = region_.bytes;
  if (shadow_ == nullptr) {
    for (const int lane : LanesOf{lanes}) std::memcpy(bytes + at.offsets[lane], from[lane], size);
    return;
  }
  Mask changing = 0;
  for (const int lane : LanesOf{lanes}) {
    changing |= Mask{std::memcmp(bytes + at.offsets[lane], from[lane], size) != 0} << lane;
    std::memcpy(bytes + at.offsets[lane], from[lane], size);
  }
  watch(true, [&] { shadow_->write(at, size, changing, by_); });
}

template void Memory::write<1>(const Address&, Mask, const Places&);
template void Memory::write<2>(const Address&, Mask, const Places&);
template void Memory::write<4>(const Address&, Mask, const Places&);
template void Memory::write<8>(const Address&, Mask, const Places&);
template void Memory::write<16>(const Address&, Mask, const Places&);
template void Memory::write<32>(const Address&, Mask, const Places&);

const std::byte* Memory::read_range(int lane, uint64_t address, uint32_t size) {
  const uint64_t offset = reach(lane, address, size, chunk_bytes, false);
  if (shadow_ != nullptr) watch(false, [&] { shadow_->read(lane, offset, size, by_); });
  return region_.bytes + offset;
}

std::byte* Memory::write_range(int lane, uint64_t address, uint32_t size) {
  const uint64_t offset = reach(lane, address, size, chunk_bytes, true);
  if (shadow_ != nullptr) watch(true, [&] { shadow_->write(lane, offset, size, true, by_); });
  return region_.bytes + offset;
}

const std::byte* Memory::read_chunks(int lane, uint64_t address, std::span<const uint32_t> offsets,
                                     uint32_t last) {
  const uint64_t start = enter(lane, address, last + chunk_bytes, chunk_bytes, false);
  if (shadow_ != nullptr) watch(false, [&] { shadow_->read_chunks(lane, start, offsets, by_); });
  if (is_counting_) {
    for (const uint32_t offset : offsets) note(start + offset, chunk_bytes);
  }
  return region_.bytes + start;
}

uint64_t Memory::enter(int lane, uint64_t address, uint64_t size, uint32_t alignment, bool writes) {
  region_ = region_near(warp_, lane, space_, address);
  const uint64_t offset = address - region_.start;
  const auto fault = [&](std::string_view kind, const std::string& rest,
                         std::vector<Note> notes = {}) {
    warp_.fault(lane,
                formatted("{} {} of {} byte{} {}", kind, writes ? "write" : "read", size,
                          size == 1 ? "" : "s", rest),
                std::move(notes));
  };
  const auto place = [&] {
    return formatted("at offset {} of {}", static_cast<int64_t>(offset), name_of(region_, warp_));
  };
  if (region_.space == Space::generic) {
    fault("out-of-bounds", address < 4096
                               ? formatted("at {:#x}, through a null pointer", address)
                               : formatted("at {:#x}, which is in no {} memory", address,
                                           space_ == Space::global ? "global" : "known"));
  }
  if (!allowed_.empty() && std::ranges::count(allowed_, region_.space) == 0) {
    fault("illegal", formatted("{}; this instruction reaches only {} memory", place(),
                               fmt::join(allowed_, " and ")));
  }
  if (offset >= region_.size || size > region_.size - offset) {
    std::vector<Note> notes;
    if (region_.block != nullptr && warp_.program->has_dynamic_shared) {
      notes.push_back({.message = formatted("--shared gives the kernel {} bytes of dynamic shared "
                                            "memory",
                                            warp_.cluster->grid.launch.shared_bytes)});
    }
    fault("out-of-bounds", formatted("{}, which has {} bytes", place(), region_.size), notes);
  }
  if ((address & (alignment - 1)) != 0) {
    fault("misaligned", formatted("{}; the address must be a multiple of {}", place(), alignment));
  }
  const bool is_read_only = one_of(region_.space, Space::constant, Space::param);
  if (writes && is_read_only) fault("illegal", place() + ", which is read-only");
  if (region_.block != nullptr && region_.block->living_warps == 0) {
    fault("illegal", place() + ", which has exited");
  }

  footprint_ = region_.space == Space::global
                   ? warp_.cluster->footprint(allocation_near(address), writes)
                   : nullptr;
  const bool is_watched = region_.block != nullptr && warp_.cluster->grid.options.check_races;
  shadow_ = is_watched ? &region_.block->shadow : nullptr;
  return offset;
}

void Memory::fail_race(const Conflict& conflict, bool writes) const {
  const auto [lane, offset, earlier, earlier_wrote] = conflict;
  const auto [kind, owner] = warp_.cluster->agent(earlier.agent);
  const std::string_view verb = writes ? "write" : "read";
  const std::string_view earlier_verb = earlier_wrote ? "write" : "read";
  std::vector<Note> notes;
  if (earlier.site != Stamp::unknown_site) {
    const std::string by_lane = earlier.lane == Stamp::whole_warp
                                    ? ""
                                    : formatted(", lane {}", static_cast<int>(earlier.lane));
    notes.push_back(warp_.program->quote(
        earlier.site, formatted("the other is in {}{}, at", owner->name(), by_lane)));
  }
  const std::string place = formatted("at offset {} of {}", offset, name_of(region_, warp_));
  if (kind == AgentKind::warp && by_.warp.agent == Stamp::nobody &&
      earlier.time > warp_.cluster->fenced.of(earlier.agent)) {
    warp_.fault(lane,
                formatted("race {}: no fence.proxy.async lies between an ordinary write and this "
                          "asynchronous read",
                          place),
                std::move(notes));
  }
  if (kind == AgentKind::warp) {
    warp_.fault(lane,
                formatted("race {}: no barrier orders this {} after another thread's {}", place,
                          verb, earlier_verb),
                std::move(notes));
  }
  const bool is_copy = one_of(kind, AgentKind::copy, AgentKind::bulk_copy);
  warp_.fault(lane,
              formatted("race {}: this {} does not wait for an asynchronous {} that {}s there",
                        place, verb, is_copy ? "copy" : "matrix instruction", earlier_verb),
              std::move(notes));
}

StrongAccess::StrongAccess(Warp& warp, const Address& address) : warp_(warp) {
  for (const int lane : LanesOf{warp.active}) {
    const Space space =
        address.space == Space::generic ? space_of_generic(address.in(warp, lane)) : address.space;
    if (space == Space::global) warp.cluster->wait_for_earlier();
  }
  warp.poll();
  warp.acquire(warp.cluster->strong_accesses);
}

}  // namespace warpmat::sim
