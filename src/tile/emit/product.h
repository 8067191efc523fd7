#pragma once

#include "tile/emit/fragment.h"
#include "tile/plan/plan.h"

namespace warpmat::tile {

/// a * b + c, held as `c` is.
Fragment multiply_add(Emitter& out, const Recipe& recipe, const Fragment& a, const Fragment& b,
                      const Fragment& c);

}  // namespace warpmat::tile
