#pragma once

namespace llvm {
class Module;
}

namespace warpmat::tile {

/// The few passes that pay on what the lowering makes. The assembler does the other optimising, and
/// does it whatever is done here. None of them moves or copies a collective.
void tidy(llvm::Module& module);

}  // namespace warpmat::tile
