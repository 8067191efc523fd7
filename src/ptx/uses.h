#pragma once

#include <cstdint>

namespace llvm {
class Argument;
class Use;
class Value;
}  // namespace llvm

// Questions about how a value is used.
namespace warpmat::ptx {

/// What a pointer may pass through on its way to a load.
enum class Reach : uint8_t { constant_offsets, any_offsets, any_path };

/// Whether nothing is done with a pointer but to load through it.
bool is_only_read(const llvm::Argument& pointer, Reach reach);

/// Finds the uses after which nothing reads a value's register, so that it may be overwritten.
class LastUses {
 public:
  bool contains(const llvm::Use& use);

 private:
  // The operands of one instruction tend to be the members of one struct.
  const llvm::Value* struct_ = nullptr;
  bool is_taken_apart_ = false;
};

}  // namespace warpmat::ptx
