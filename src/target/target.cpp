#include "target/target.h"

#include <algorithm>

#include "support/error.h"

namespace warpmat {
namespace {

PtxVersion parse_ptx_version(Chip chip, std::string_view name) {
  if (vendor_of(chip) == Vendor::amd) refuse("{} is an AMD chip, and takes no PTX version", chip);
  const std::optional<PtxVersion> version = find_ptx_version(name);
  if (!version) {
    refuse("unknown PTX version '{}'; the versions are {}", name, fmt::join(ptx_versions, ", "));
  }
  const ChipInfo& facts = info(chip);
  if (*version < facts.first_ptx || *version > facts.last_ptx) {
    refuse("PTX {} does not know {}, which needs a version from {} to {}", *version, chip,
           facts.first_ptx, facts.last_ptx);
  }
  return *version;
}

}  // namespace

Chip parse_chip(std::string_view name) {
  if (const std::optional<Chip> chip = find_chip(name)) return *chip;
  const std::string lower = lower_case(name);
  const auto distance = [&](Chip chip) { return edit_distance(lower, name_of(chip)); };
  const Chip nearest = std::ranges::min(all_chips, {}, distance);
  const std::string guess = distance(nearest) <= 1 ? formatted("; did you mean {}?", nearest) : "";
  throw Error({.message = formatted("unknown target '{}'{}", name, guess),
               .notes = {{.message = formatted("the targets are {}", fmt::join(all_chips, ", "))}},
               .blame = Diagnostic::Blame::request});
}

Target parse_target(std::string_view chip, std::string_view ptx, int wave) {
  Target target{.chip = parse_chip(chip)};
  if (!ptx.empty()) target.ptx = parse_ptx_version(target.chip, ptx);
  if (wave == 0) return target;
  if (!has_wave(target.chip, wave)) {
    refuse("{} runs {}{} lanes together, not {}", target.chip, target.wave,
           has_wave(target.chip, 2 * target.wave) ? " or 64" : "", wave);
  }
  target.wave = wave;
  return target;
}

}  // namespace warpmat
