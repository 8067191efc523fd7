#pragma once

namespace llvm {
class Loop;
}

namespace warpmat::tile {

/// For a short loop that chooses between wide and narrow loads, the same way in every round. ptxas
/// unrolls it only without the narrow ones, so they go to a new loop around it:
///
///     repeat
///       if not aligned: words = the narrow loads of this round
///       for all rounds if aligned, and else for just this one
///         if aligned: words = the wide loads
///         the rest of the round
///
/// Every collective stays where it is, once. Returns whether the loop had that form.
bool take_out_rare_loads(llvm::Loop& loop);

}  // namespace warpmat::tile
