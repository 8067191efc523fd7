#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "support/few.h"
#include "target/availability.h"
#include "target/space.h"

namespace warpmat::catalog::nvvm {

/// The values that an argument may take, where it is a constant.
struct Range {
  int argument = 0;
  int64_t lowest = 0, highest = 0, step = 1;
};

/// The values of an argument from `lowest` up, which fewer targets have than have the instruction.
struct Newer {
  int argument = 0, lowest = 0;
  const Availability* needs = nullptr;
};

/// Intrinsics that are spelled alike. What each needs of the target follows from its PTX.
///
/// `name` comes after "llvm.nvvm.", and has a choice in each pair of braces. An alternative may be
/// empty, and may say after `=` how PTX spells it, in up to three ways with `/` between them:
///
///     {"sad.{i=s32|ui=u32}", "sad.$1 #d, #0, #1, #2"}
///
/// In `ptx`:
///
///     $1  $1'  $1''   the spellings of the first choice
///     #d  #p          the results, and a predicate that ends them
///     #0  #-1         the first argument, and the last
///     #n  #l          the argument after the highest named so far, and that one again
///     #0(a|b|c)       a, b or c, where the first argument is the constant 0, 1 or 2
///     #w  #f          the width of the result, and its floating-point type
///     #a              the width of the first argument
///     #s  #S          its state space if that is among `spaces`, and the same with `::cta`
///     #u  #i          nothing, but textures are unified with their samplers, or independent
struct Family {
  std::string_view name, ptx;
  Few<Range, 2> ranges = {};
  Few<Space, 2> spaces = {};
  std::string_view types = {};  ///< where LLVM takes any type for an operand, those that PTX has
  Newer newer = {};
  std::string_view refusal = {};  ///< why there is no `ptx`, and what to use instead
};

extern const std::span<const Family> arithmetic, conversions, memory, textures, threads;

}  // namespace warpmat::catalog::nvvm
