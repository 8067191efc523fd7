#include "target/availability.h"

#include <vector>

#include "support/text.h"

namespace warpmat {

std::string chips_in_words(const Availability& availability) {
  // What PTX 9.0 added has sm_101 under its new name alone, and is still "and later".
  constexpr uint64_t renamed = only({Chip::sm_101, Chip::sm_101a, Chip::sm_101f}).chips;
  std::vector<std::string> names;
  uint64_t unnamed = availability.chips;
  for (const Chip chip : all_chips) {
    if ((unnamed & only({chip}).chips) == 0) continue;
    const uint64_t later =
        vendor_of(chip) == Vendor::nvidia && names.empty() ? since(chip).chips : 0;
    const bool has_all_later = later != 0 && (later & ~renamed & ~unnamed) == 0;
    names.push_back(formatted("{}{}", chip, has_all_later ? " and later" : ""));
    if (has_all_later) unnamed &= ~later;
  }
  return listed(names, "and");
}

std::optional<std::string> why_unavailable(std::string_view what, const Availability& availability,
                                           const Target& target) {
  if (availability.allows(target)) return std::nullopt;
  if (!availability.has(target.chip)) {
    return formatted("{} does not have {}; it is on {}", target.chip, what,
                     chips_in_words(availability));
  }
  if (*target.ptx > availability.last) {
    return formatted("{} was withdrawn after PTX {}, and the version asked for is {}", what,
                     availability.last, *target.ptx);
  }
  return formatted("{} needs PTX {} or later on {}, and the version asked for is {}", what,
                   availability.first_ptx(target.chip), target.chip, *target.ptx);
}

}  // namespace warpmat
