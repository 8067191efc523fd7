#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "target/ptx_version.h"

namespace warpmat {

enum class Vendor : uint8_t { nvidia, amd };

/// Chips whose matrix units are of one design.
enum class Generation : uint8_t {
  volta,
  turing,
  ampere,
  ada,
  hopper,
  blackwell,
  blackwell_rtx,
  cdna1,
  cdna2,
  cdna3,
  cdna4,
  rdna3,
  rdna4,
  gfx125x,
};

/// Which of an NVIDIA chip's features a target may use: those that every later chip has too, those
/// of its family (`f`), or all of them (`a`).
enum class Features : uint8_t { portable, family, specific };

// clang-format off
enum class Chip : uint8_t {
  sm_70, sm_72, sm_75, sm_80, sm_86, sm_87, sm_88, sm_89, sm_90, sm_90a,
  sm_100, sm_100a, sm_100f, sm_101, sm_101a, sm_101f, sm_103, sm_103a, sm_103f,
  sm_110, sm_110a, sm_110f, sm_120, sm_120a, sm_120f, sm_121, sm_121a, sm_121f,
  gfx908, gfx90a, gfx942, gfx950,
  gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1153,
  gfx1200, gfx1201, gfx1250, gfx1251,
};
// clang-format on

struct ChipInfo {
  std::string_view name;
  Generation generation;
  int sm = 0;  ///< 90 for sm_90 and sm_90a, and 0 on AMD
  Features features = Features::portable;
  PtxVersion first_ptx = {};
  PtxVersion last_ptx = newest_ptx;  ///< PTX 9.0 renamed sm_101 to sm_110
};

/// In the order of `Chip`.
inline constexpr auto chip_table = std::to_array<ChipInfo>({
    {"sm_70", Generation::volta, 70, Features::portable, ptx_isa(6, 0)},
    {"sm_72", Generation::volta, 72, Features::portable, ptx_isa(6, 1)},
    {"sm_75", Generation::turing, 75, Features::portable, ptx_isa(6, 3)},
    {"sm_80", Generation::ampere, 80, Features::portable, ptx_isa(7, 0)},
    {"sm_86", Generation::ampere, 86, Features::portable, ptx_isa(7, 1)},
    {"sm_87", Generation::ampere, 87, Features::portable, ptx_isa(7, 4)},
    {"sm_88", Generation::ampere, 88, Features::portable, ptx_isa(9, 0)},
    {"sm_89", Generation::ada, 89, Features::portable, ptx_isa(7, 8)},
    {"sm_90", Generation::hopper, 90, Features::portable, ptx_isa(7, 8)},
    {"sm_90a", Generation::hopper, 90, Features::specific, ptx_isa(8, 0)},
    {"sm_100", Generation::blackwell, 100, Features::portable, ptx_isa(8, 6)},
    {"sm_100a", Generation::blackwell, 100, Features::specific, ptx_isa(8, 6)},
    {"sm_100f", Generation::blackwell, 100, Features::family, ptx_isa(8, 8)},
    {"sm_101", Generation::blackwell, 101, Features::portable, ptx_isa(8, 6), ptx_isa(8, 8)},
    {"sm_101a", Generation::blackwell, 101, Features::specific, ptx_isa(8, 6), ptx_isa(8, 8)},
    {"sm_101f", Generation::blackwell, 101, Features::family, ptx_isa(8, 8), ptx_isa(8, 8)},
    {"sm_103", Generation::blackwell, 103, Features::portable, ptx_isa(8, 8)},
    {"sm_103a", Generation::blackwell, 103, Features::specific, ptx_isa(8, 8)},
    {"sm_103f", Generation::blackwell, 103, Features::family, ptx_isa(8, 8)},
    {"sm_110", Generation::blackwell, 110, Features::portable, ptx_isa(9, 0)},
    {"sm_110a", Generation::blackwell, 110, Features::specific, ptx_isa(9, 0)},
    {"sm_110f", Generation::blackwell, 110, Features::family, ptx_isa(9, 0)},
    {"sm_120", Generation::blackwell_rtx, 120, Features::portable, ptx_isa(8, 7)},
    {"sm_120a", Generation::blackwell_rtx, 120, Features::specific, ptx_isa(8, 7)},
    {"sm_120f", Generation::blackwell_rtx, 120, Features::family, ptx_isa(8, 8)},
    {"sm_121", Generation::blackwell_rtx, 121, Features::portable, ptx_isa(8, 8)},
    {"sm_121a", Generation::blackwell_rtx, 121, Features::specific, ptx_isa(8, 8)},
    {"sm_121f", Generation::blackwell_rtx, 121, Features::family, ptx_isa(8, 8)},
    {"gfx908", Generation::cdna1},
    {"gfx90a", Generation::cdna2},
    {"gfx942", Generation::cdna3},
    {"gfx950", Generation::cdna4},
    {"gfx1100", Generation::rdna3},
    {"gfx1101", Generation::rdna3},
    {"gfx1102", Generation::rdna3},
    {"gfx1103", Generation::rdna3},
    {"gfx1150", Generation::rdna3},
    {"gfx1151", Generation::rdna3},
    {"gfx1152", Generation::rdna3},
    {"gfx1153", Generation::rdna3},
    {"gfx1200", Generation::rdna4},
    {"gfx1201", Generation::rdna4},
    {"gfx1250", Generation::gfx125x},
    {"gfx1251", Generation::gfx125x},
});

inline constexpr auto all_chips = [] {
  std::array<Chip, chip_table.size()> chips{};
  for (size_t i = 0; i < chips.size(); ++i) chips[i] = static_cast<Chip>(i);
  return chips;
}();
static_assert(all_chips.back() == Chip::gfx1251);

constexpr const ChipInfo& info(Chip chip) { return chip_table[static_cast<size_t>(chip)]; }
constexpr std::string_view name_of(Chip chip) { return info(chip).name; }
constexpr Vendor vendor_of(Chip chip) { return info(chip).sm > 0 ? Vendor::nvidia : Vendor::amd; }

/// The lanes of a warp or wave, unless the kernel asks for the other size.
constexpr int default_wave(Chip chip) {
  const Generation generation = info(chip).generation;
  return generation >= Generation::cdna1 && generation <= Generation::cdna4 ? 64 : 32;
}

constexpr bool has_wave(Chip chip, int lanes) {
  const Generation generation = info(chip).generation;
  const bool has_both = generation == Generation::rdna3 || generation == Generation::rdna4;
  return lanes == default_wave(chip) || (has_both && lanes == 64);
}

std::string_view name_of(Vendor vendor);
std::string_view name_of(Generation generation);

/// Looks a chip up by its name, in any letter case.
std::optional<Chip> find_chip(std::string_view name);

}  // namespace warpmat
