#include "target/chip.h"

#include "support/text.h"

namespace warpmat {

std::string_view name_of(Vendor vendor) { return vendor == Vendor::nvidia ? "nvidia" : "amd"; }

std::string_view name_of(Generation generation) {
  constexpr auto names = std::to_array<std::string_view>(
      {"volta", "turing", "ampere", "ada", "hopper", "blackwell", "blackwell-rtx", "cdna1", "cdna2",
       "cdna3", "cdna4", "rdna3", "rdna4", "gfx125x"});
  return names.at(static_cast<size_t>(generation));
}

std::optional<Chip> find_chip(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const Chip chip : all_chips) {
    if (name_of(chip) == lower) return chip;
  }
  return std::nullopt;
}

}  // namespace warpmat
