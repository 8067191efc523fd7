#pragma once

#include <cstdint>

namespace llvm {
class Argument;
class Use;
}  // namespace llvm

// Questions about how a value is used.
namespace warpmat::ptx {

/// What a pointer may pass through on its way to a load.
enum class Reach : uint8_t { constant_offsets, any_offsets, any_path };

/// Whether nothing is done with a pointer but to load through it.
bool is_only_read(const llvm::Argument& pointer, Reach reach);

/// Whether nothing reads the register of a value after this use, so that it may be overwritten.
bool is_last_use(const llvm::Use& use);

}  // namespace warpmat::ptx
