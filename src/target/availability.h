#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "target/target.h"

namespace warpmat {

/// The chips that have a feature, each with the first PTX version in which it does. A set, because
/// features such as those of sm_90a do not carry over to later chips.
struct Availability {
  uint64_t chips = 0;  ///< a bit for each `Chip`
  std::array<PtxVersion, all_chips.size()> first = {};
  PtxVersion last = newest_ptx;  ///< lower for what PTX has withdrawn

  constexpr bool has(Chip chip) const { return (chips >> static_cast<int>(chip) & 1) != 0; }
  constexpr PtxVersion first_ptx(Chip chip) const { return first[static_cast<size_t>(chip)]; }
  constexpr bool allows(const Target& target) const {
    return has(target.chip) &&
           (!target.ptx || (first_ptx(target.chip) <= *target.ptx && *target.ptx <= last));
  }
  constexpr bool operator==(const Availability&) const = default;

  /// Adds a chip, if it has any version between `version` and `last`.
  constexpr void add(Chip chip, PtxVersion version) {
    version = std::max(version, info(chip).first_ptx);
    if (version > std::min(last, info(chip).last_ptx)) return;
    chips |= uint64_t{1} << static_cast<int>(chip);
    first[static_cast<size_t>(chip)] = version;
  }
};

/// `oldest` and every later NVIDIA chip.
constexpr Availability since(Chip oldest, PtxVersion version = {}) {
  Availability result;
  for (const Chip chip : all_chips) {
    if (info(chip).sm >= info(oldest).sm) result.add(chip, version);
  }
  return result;
}

/// These chips and no others.
constexpr Availability only(std::initializer_list<Chip> chips, PtxVersion version = {}) {
  Availability result;
  for (const Chip chip : chips) result.add(chip, version);
  return result;
}

/// Every chip of these generations.
constexpr Availability only(std::initializer_list<Generation> generations) {
  Availability result;
  for (const Chip chip : all_chips) {
    if (std::ranges::count(generations, info(chip).generation) > 0) result.add(chip, {});
  }
  return result;
}

/// What the PTX manual calls "sm_100f or higher in the same family": the `a` and `f` targets.
constexpr Availability families_of(std::initializer_list<Chip> founders, PtxVersion version = {}) {
  const auto family = [](Chip chip) { return info(chip).sm == 101 ? 11 : info(chip).sm / 10; };
  Availability result;
  for (const Chip chip : all_chips) {
    if (info(chip).features == Features::portable) continue;
    for (const Chip founder : founders) {
      if (family(chip) == family(founder)) result.add(chip, version);
    }
  }
  return result;
}

/// Every NVIDIA chip, in the PTX versions up to `last`.
constexpr Availability until(PtxVersion last) {
  Availability result{.last = last};
  for (const Chip chip : all_chips) {
    if (vendor_of(chip) == Vendor::nvidia) result.add(chip, {});
  }
  return result;
}

/// Where both are available.
constexpr Availability operator&(const Availability& a, const Availability& b) {
  Availability result{.last = std::min(a.last, b.last)};
  for (const Chip chip : all_chips) {
    if (a.has(chip) && b.has(chip)) {
      result.add(chip, std::max(a.first_ptx(chip), b.first_ptx(chip)));
    }
  }
  return result;
}

/// Where either is available.
constexpr Availability operator|(const Availability& a, const Availability& b) {
  Availability result{.last = std::max(a.last, b.last)};
  for (const Chip chip : all_chips) {
    const bool a_is_first = a.has(chip) && (!b.has(chip) || a.first_ptx(chip) < b.first_ptx(chip));
    if (a.has(chip) || b.has(chip)) result.add(chip, (a_is_first ? a : b).first_ptx(chip));
  }
  return result;
}

/// The chips in words: "sm_80 and later", or "gfx942 and gfx950".
std::string chips_in_words(const Availability& availability);

/// Why `target` lacks the thing called `what`, and what would work. Nothing if it has it.
std::optional<std::string> why_unavailable(std::string_view what, const Availability& availability,
                                           const Target& target);

}  // namespace warpmat
