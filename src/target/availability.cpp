#include "target/availability.h"

#include <vector>

#include "support/text.h"

namespace warpmat {

std::string chips_in_words(const Availability& availability) {
  std::vector<std::string> names;
  for (const Chip chip : all_chips) {
    if (!availability.has(chip)) continue;
    // sm_101 is left out of the comparison: what PTX 9.0 added has it under its new name alone.
    const uint64_t renamed = only({Chip::sm_101, Chip::sm_101a, Chip::sm_101f}).chips;
    if (names.empty() && vendor_of(chip) == Vendor::nvidia &&
        (availability.chips | renamed) == (since(chip).chips | renamed)) {
      return formatted("{} and later", chip);
    }
    names.emplace_back(name_of(chip));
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
