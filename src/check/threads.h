#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <llvm/IR/InstrTypes.h>

#include "target/target.h"

namespace warpmat::check {

/// What an intrinsic or a piece of assembly gives, where that has to do with a thread's place.
enum class Reading : uint8_t {
  thread_x,
  thread_y,
  thread_z,
  lane,
  block_x,    ///< the block's extent
  election,   ///< true in one lane
  broadcast,  ///< its operand, from one lane
  shuffle,    ///< its operand, from any lane
  agreed,     ///< the same in every lane, whatever its operands
  own,        ///< may differ by lane, whatever its operands
  computed,   ///< follows from its operands
};

struct Call {
  Reading reading = Reading::computed;
  const llvm::Value* operand = nullptr;  ///< of a broadcast or a shuffle
  const llvm::Value* lane = nullptr;     ///< of a broadcast; null for the first
};

/// For any call but those of the catalogue's intrinsics and of functions that the module defines.
Call classify(const llvm::CallBase& call);

/// The threads of a block. Unless the kernel declares its size, the x extent is taken to be a
/// multiple of the wave size.
struct Threads {
  Threads(const llvm::Function& function, const Target& target);

  int wave;
  int most = 1024;
  std::optional<std::array<int, 3>> size;
};

}  // namespace warpmat::check
