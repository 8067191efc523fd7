#pragma once

#include <cstddef>

// A few bytes of IR can ask for any amount of code. These keep that from taking all the memory.
namespace warpmat::ptx {

/// The scalars of one value, where a wide integer counts once for each 64 bits.
inline constexpr size_t most_parts = 1 << 16;

/// How deep a type or a constant may be nested.
inline constexpr int most_depth = 256;

/// The text of one function. What describes its values may take four times as much.
inline constexpr size_t most_function_bytes = size_t{64} << 20;

inline constexpr size_t most_initialiser_bytes = size_t{256} << 20;

/// ptxas crashes on some that are larger.
inline constexpr size_t most_alignment = 1 << 20;

/// Thrown by what knows that a function is too large, but not which it is.
struct TooLarge {};

}  // namespace warpmat::ptx
