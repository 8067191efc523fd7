#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Module.h>

#include "catalog/catalog.h"
#include "catalog/nvvm/nvvm.h"
#include "ptx/demands.h"
#include "ptx/shape.h"
#include "ptx/translate.h"
#include "support/error.h"

namespace warpmat::ptx {

/// What the catalogue says of an intrinsic: it has rows of a matrix family, or else PTX of its own.
struct Declared {
  std::vector<catalog::IntrinsicUse> rows;
  std::optional<catalog::nvvm::Intrinsic> other;
};

/// What the functions of a module share while it is translated.
class Unit {
 public:
  Unit(const llvm::Module& source, const Options& chosen);

  const llvm::Module& module;
  const llvm::DataLayout& layout;
  const Options& options;
  const Target& target;
  const int sm;
  Shapes shapes;
  /// How textures are read. Unset until the first is.
  std::optional<bool> samplers_are_apart;
  /// The inline assembly whose instructions have been given their say in the PTX version.
  llvm::DenseSet<const llvm::Value*> seen_assembly;

  /// The order of the module's variables.
  llvm::DenseMap<const llvm::GlobalVariable*, size_t> places;
  /// Of each function that has been translated, and `asked` of the one that is under way.
  llvm::DenseMap<const llvm::GlobalValue*, Demands> demands;
  Demands asked;

  /// Whether the target has a feature. If so, the PTX version becomes high enough for it.
  bool use(const Availability& feature);
  /// The same, for a feature without an alternative. Returns why it cannot be had.
  std::optional<std::string> need(std::string_view what, const Availability& feature);
  /// The same, for all the instructions and special registers in a piece of PTX.
  std::optional<std::string> admit(llvm::StringRef ptx);
  PtxVersion version() const { return target.ptx.value_or(lowest_); }

  /// The name in PTX.
  std::string_view name(const llvm::GlobalValue& global);
  /// The same, for a use. A function that is used gets a declaration.
  std::string_view refer_to(const llvm::GlobalValue& global);
  bool is_referred_to(const llvm::GlobalValue& global) const { return used_.contains(&global); }

  /// A name for something inside a function, which hides none of the module's.
  std::string inner_name(std::string wish) const;

  const Declared& declared(const llvm::Function& intrinsic);

  /// The number that `.loc` gives a source file, and the `.file` directives that define them.
  unsigned file_number(const llvm::DIFile& file);
  std::string file_directives() const;

  Location where() const { return {.file = module.getModuleIdentifier()}; }

 private:
  PtxVersion lowest_;
  PtxVersion highest_ = newest_ptx;
  std::string withdrawn_;  ///< what keeps the version at or below `highest_`
  llvm::DenseMap<const llvm::GlobalValue*, std::string_view> names_;
  llvm::StringSet<> invented_names_, admitted_words_;
  llvm::DenseSet<const llvm::GlobalValue*> used_;
  std::unordered_map<const llvm::Function*, Declared> declared_;
  llvm::MapVector<const llvm::DIFile*, unsigned> files_;
};

/// The space of a global variable, which is global memory unless it names another.
Space space_of(const llvm::GlobalVariable& variable);

inline bool is_kernel(const llvm::Function& function) {
  return function.getCallingConv() == llvm::CallingConv::PTX_Kernel;
}

/// A type or value as LLVM writes it, shortened if it is long.
std::string name_of(const llvm::Type& type);
std::string name_of(const llvm::Value& value);

/// For a type that has no `Shape`.
std::string why_not_held(const llvm::Type& type);

/// Reports a fault at an instruction, or in a function as a whole if that is null.
[[noreturn]] void fail_at(const llvm::Function& function, const llvm::Instruction* instruction,
                          Diagnostic why);

}  // namespace warpmat::ptx
