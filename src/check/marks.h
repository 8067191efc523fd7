#pragma once

#include <string_view>

namespace warpmat::check {

/// A tile's load or store becomes ordinary accesses, in which no checker could see that the whole
/// warp must make them for one tile. So the lowering calls a function with this prefix, whose name
/// goes on with what the checker should call the access. The arguments must not differ by lane.
inline constexpr std::string_view mark_prefix = "warpmat.collective.";

}  // namespace warpmat::check
