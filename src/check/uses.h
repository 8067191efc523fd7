#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <llvm/IR/InstrTypes.h>

#include "catalog/catalog.h"

namespace warpmat::check {

struct Argument {
  const catalog::Operand* operand;
  const llvm::Value* value;  ///< the first, if it takes several
};

struct Written {
  const catalog::Operand* operand;
  std::string_view text;
};

/// A place where a module runs a matrix instruction, or anything else that takes a whole warp.
struct Use {
  llvm::CallBase* call;
  /// What all calls of one function or statement of assembly share. The next three point into it.
  std::shared_ptr<const void> kind;
  std::string_view name;
  /// The rows that it can stand for. Those of assembly have no intrinsic.
  llvm::ArrayRef<catalog::IntrinsicUse> rows;
  /// The operands of assembly, as it writes them.
  llvm::ArrayRef<std::string_view> written;
  const llvm::Value* guard = nullptr;  ///< the predicate of assembly
  bool takes_warp = true;
  bool is_mark = false;
  bool is_misspelt = false;  ///< assembly that names a family of the catalogue, but no row

  /// What it passes for the operands of one of its rows, where that is a value of the IR.
  std::vector<Argument> arguments(const catalog::IntrinsicUse& row) const;
  /// The text that assembly gives each operand of a row. Empty if it is not clear which is which.
  std::vector<Written> texts(const catalog::Form& form) const;
};

/// Whether an opcode belongs to a family that has fences, waits and the like besides its rows.
bool is_companion(std::string_view opcode);

std::vector<Use> find_uses(llvm::Module& module);

}  // namespace warpmat::check
