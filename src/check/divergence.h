#pragma once

#include "check/check.h"
#include "check/legality.h"

namespace warpmat::check {

/// Of errors, and of warnings. Writing one can take as long as the function is.
inline constexpr size_t most_findings = 20;

/// Something that a whole warp must run, with the same values for some operands.
struct Collective {
  const llvm::CallBase* call;
  std::string_view name;
  const Use* use = nullptr;  ///< null for a call of a function that has one
  bool is_certain = true;    ///< false for a call that may or may not reach one
};

/// Finds the collectives that part of a warp misses, or whose operands differ where they must not.
void check_divergence(const llvm::Module& module, llvm::ArrayRef<Use> uses, const Target& target,
                      std::vector<Collective> collectives, bool with_warnings, Findings& findings);

}  // namespace warpmat::check
