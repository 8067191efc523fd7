#pragma once

namespace llvm {
class Module;
}

namespace warpmat::tile {

/// From this many instructions on, ptxas does not unroll a loop, and runs short of registers in it.
inline constexpr unsigned long_loop = 1000;

/// The few passes that pay on what the lowering makes. The assembler does the other optimising, and
/// does it whatever is done here. None of them moves or copies a collective.
void tidy(llvm::Module& module);

}  // namespace warpmat::tile
