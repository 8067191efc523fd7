#pragma once

#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Instruction.h>

namespace warpmat::ptx {

class Unit;

/// What a function's code asks of each kernel that reaches it. ptxas holds the sum against limits.
struct Demands {
  struct Amount {
    int count = 0;
    const llvm::Instruction* at = nullptr;

    void raise(const Amount& other) {
      if (other.count > count) *this = other;
    }
  };

  std::vector<const llvm::GlobalValue*> named;  ///< functions and shared variables
  Amount registers;                             ///< that one instruction needs at once
  Amount lowered_to, raised_to;                 ///< by setmaxnreg
  Amount by_group[2];  ///< any tcgen05 instruction for one block, or a pair

  /// Notes an instruction that is written as `ptx`.
  void add(const llvm::Instruction& at, llvm::StringRef ptx);
};

/// Fails if a kernel, with all that it calls, asks for more than it can have.
void check_demands(const Unit& unit, const llvm::Function& kernel);

}  // namespace warpmat::ptx
