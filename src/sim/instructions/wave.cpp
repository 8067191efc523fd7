// Extensions that stand for AMD's wave-wide intrinsics. A wave runs in lockstep, so each works on
// the lanes that are active and waits for no others.
#include "sim/instructions/instructions.h"

namespace warpmat::sim {
namespace {

using enum Elem;

void require_amd(const Instruction& in) {
  if (vendor_of(in.ptx_target.chip) != Vendor::amd) in.not_covered();
}

/// d, a, lane: takes `a` from another lane, which if `of_active` gives 0 unless it is active.
template <bool of_active>
void decode_read(Instruction& in) {
  require_amd(in);
  in.build.emit([result = in.result(0, b32), value = in.source(1, b32),
                 from = in.source(2, b32)](Warp& warp) {
    std::array<uint32_t, most_lanes> values{};
    for (const int lane : LanesOf{of_active ? warp.active : first_lanes(warp.lanes)})
      values[lane] = warp.row(value)[lane];
    for (const int lane : LanesOf{warp.active})
      warp.row(result)[lane] = values[warp.row(from)[lane] % warp.lanes];
  });
}

void decode_ballot(Instruction& in) {
  require_amd(in);
  in.build.emit([result = in.result(0, b64), vote = in.source(1, b32)](Warp& warp) {
    const Mask ayes = mask_of(warp.row(vote), warp.lanes) & warp.active;
    for (const int lane : LanesOf{warp.active}) warp.set(result, lane, ayes);
  });
}

constexpr Opcode opcodes[] = {{"amdgcn.readlane", decode_read<false>},
                              {"amdgcn.permute", decode_read<true>},
                              {"amdgcn.ballot", decode_ballot}};

}  // namespace

std::span<const Opcode> wave_opcodes() { return opcodes; }

}  // namespace warpmat::sim
