#pragma once

#include "tile/emit/fragment.h"

// Elements that move between lanes.
namespace warpmat::tile {

/// The same tile, held another way. Elements that stay in their lane cost nothing.
Fragment redistribute(Emitter& out, const Fragment& source, const Distribution& wanted);

/// Fills each line of `result` with the combination of that line of `source`. The lines run along
/// `dim`, and the two may differ in their length.
Fragment reduce(Emitter& out, const Fragment& source, catalog::Dim dim, const Tile& result,
                Value identity, llvm::function_ref<Value(Value, Value)> combine);

/// The lane's own element number `index`, an i32. Together the lanes own each element once.
Value extract_own(Emitter& out, const Fragment& source, Value index);
Fragment insert_own(Emitter& out, const Fragment& source, Value index, Value element);

}  // namespace warpmat::tile
