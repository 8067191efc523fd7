#pragma once

#include <unordered_map>

#include "sim/decode/linker.h"

namespace warpmat::sim {

/// Finds uses of a register that a wgmma is still computing. A move is no use: compilers emit them
/// for loop variables and ptxas removes them, so its result is just as unfinished.
class AccumulatorWatch {
 public:
  AccumulatorWatch(const Function& function, Builder& build, Linker& link);

  /// Emits the checks that come before a statement.
  void check(const Statement& statement) const;

 private:
  struct Watched {
    std::vector<Slot> times;     ///< at which whatever may have written it was issued
    std::optional<Slot> copied;  ///< the one of them that moves set
  };

  void pass_on(const Statement& move) const;

  Builder& build_;
  std::unordered_map<std::string_view, Watched> registers_;
};

}  // namespace warpmat::sim
