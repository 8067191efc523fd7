#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace warpmat {

/// A version of the PTX ISA. The default is lower than any real one.
struct PtxVersion {
  uint8_t tenths = 0;  ///< 87 for 8.7

  constexpr auto operator<=>(const PtxVersion&) const = default;
};

constexpr PtxVersion ptx_isa(int major, int minor) {
  return {static_cast<uint8_t>(major * 10 + minor)};
}

/// Every version since the first with matrix instructions.
inline constexpr auto ptx_versions = std::to_array<PtxVersion>(
    {{60}, {61}, {62}, {63}, {64}, {65}, {70}, {71}, {72}, {73}, {74}, {75}, {76},
     {77}, {78}, {80}, {81}, {82}, {83}, {84}, {85}, {86}, {87}, {88}, {90}, {91}});

inline constexpr PtxVersion newest_ptx = ptx_versions.back();

std::string name_of(PtxVersion version);

/// Reads "8.7" or "87".
std::optional<PtxVersion> find_ptx_version(std::string_view name);

}  // namespace warpmat
