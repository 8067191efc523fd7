#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <llvm/IR/Attributes.h>
#include <llvm/IR/Function.h>

#include "ptx/unit.h"

// How arguments and results travel, which is as llc has it, so that objects of both link together.
namespace warpmat::ptx {

/// A variable in the parameter space.
struct Slot {
  llvm::Type* type = nullptr;  ///< of the value, or of what a byval pointer points to
  llvm::Align alignment;
  uint64_t bytes = 0;
  bool is_array = false;  ///< otherwise a number of 32 or 64 bits, or in a kernel of 8 or 16 too
  bool is_byval = false;
  bool is_signed = false;

  /// ".param .b32 name"
  std::string declaration(std::string_view name) const;
};

struct Signature {
  std::optional<Slot> result;
  /// A variadic function has one more, for a pointer to the rest of its arguments.
  std::vector<Slot> parameters;
};

/// `owner` names the function for an error.
Signature signature_of(Unit& unit, const llvm::Function& owner, const llvm::FunctionType& type,
                       const llvm::AttributeList& attributes, bool of_kernel = false);
Signature signature_of(Unit& unit, const llvm::Function& function);

inline std::string result_name(const Unit& unit) { return unit.inner_name("func_retval0"); }
std::string parameter_name(Unit& unit, const llvm::Function& function, size_t index);

/// All that comes before a function's body, or before the semicolon that declares it. An alias is
/// declared as `function` under its own `name`.
std::string heading(Unit& unit, const llvm::Function& function, const llvm::GlobalValue& name,
                    bool is_definition);

/// For a thread of a kernel, if its attributes set a limit.
std::optional<int> most_registers(const Unit& unit, const llvm::Function& kernel);

/// ".visible " and the like.
std::string_view linkage_of(const llvm::GlobalValue& global);

}  // namespace warpmat::ptx
