#pragma once

#include <span>
#include <string>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>
#include <llvm/Support/Allocator.h>

#include "ptx/bits.h"
#include "ptx/code.h"
#include "ptx/flow.h"
#include "ptx/runs.h"
#include "ptx/signature.h"
#include "ptx/unit.h"

namespace warpmat::ptx {

using Operands = llvm::SmallVector<Operand, 8>;

/// Translates one function at a time, in a single walk. It keeps the parts of each value met so far
/// and the code written for them; the functions in instructions.h do the work.
class Translator {
 public:
  explicit Translator(Unit& shared) : unit(shared) {}

  Unit& unit;
  Code code;
  const llvm::Function* function = nullptr;
  const llvm::Instruction* current = nullptr;
  bool flushes_f32 = false;  ///< subnormal f32 values count as zero
  std::optional<Slot> result_slot;
  Operand variadic_arguments;
  const Flow* flow = nullptr;
  uint32_t block = 0;  ///< the index of the current one in `flow`
  Runs runs;           ///< of the current block
  /// For a base, an index, its scale and whether it is unsigned: their sum, and its block.
  llvm::DenseMap<std::tuple<uint64_t, const llvm::Value*, uint64_t, unsigned>,
                 std::pair<Operand, uint32_t>>
      sums;
  /// For a register with a shared address of 64 bits: one with its low half, computed apart. ptxas
  /// folds a variable's address into such a sum, where for the other it reads it from memory.
  llvm::DenseMap<uint32_t, Operand> short_addresses;

  /// Forgets all about the last function, or about an earlier try at this one.
  void start(const llvm::Function& next);
  /// Appends the function's body.
  void finish(std::string& out);

  /// Writes the code for an instruction that is neither a phi nor a branch.
  void translate(const llvm::Instruction& instruction);
  void mark_line(const llvm::Instruction& instruction);

  Parts parts(const llvm::Value* value) {
    if (const auto* fixed = llvm::dyn_cast<llvm::Constant>(value)) return constant_parts(*fixed);
    return values_.find(value)->second;
  }
  /// The one part of a scalar of up to 64 bits.
  Operand scalar(const llvm::Value* value) { return parts(value)[0]; }
  void define(const llvm::Value& value, Parts its_parts) { values_[&value] = its_parts; }
  bool is_defined(const llvm::Value& value) const { return values_.contains(&value); }

  /// Room for parts, which lasts as long as the function.
  std::span<Operand> allocate(size_t count) {
    if (arena_.getBytesAllocated() > 4 * most_function_bytes) throw TooLarge();
    return {arena_.Allocate<Operand>(count), count};
  }
  std::span<Operand> keep(Parts temporary);
  Parts keep(Operand part) { return {new (arena_.Allocate<Operand>()) Operand(part), 1}; }

  /// The parts that `make` gives for each index below `count`.
  template <class Make>
  Parts each(size_t count, Make&& make) {
    const std::span<Operand> result = allocate(count);
    for (size_t i = 0; i < count; ++i) result[i] = make(i);
    return result;
  }

  const Shape& shape(llvm::Type* type);
  /// A value as the registers that hold it, and back.
  Parts words(const llvm::Value* value);
  Parts from_words(llvm::Type* type, Parts its_words);
  Parts fresh_words(llvm::Type* type);
  /// The parts of a value that one register holds, which may be one of 128 bits.
  Parts from_register(Operand whole, const Shape& wanted);
  Parts regrouped(Parts from, Fields fields, Fields wanted);

  Space space_of(const llvm::Type* pointer);
  int pointer_bits(Space space) const {
    return static_cast<int>(unit.layout.getPointerSizeInBits(static_cast<unsigned>(space)));
  }
  /// A generic pointer to a new variable in local memory.
  Operand local_variable(uint64_t bytes, llvm::Align alignment);
  /// A symbol whose name lasts as long as the function.
  Operand symbol(llvm::StringRef name, int bits) { return code.symbol(name.copy(arena_), bits); }

  /// Fails unless the target has the feature.
  void require(std::string_view what, const Availability& feature);

  /// Reports a fault at the current instruction.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) const {
    fail(Diagnostic{.message = formatted(format, std::forward<Args>(arguments)...)});
  }
  [[noreturn]] void fail(Diagnostic why) const { fail_at(*function, current, std::move(why)); }

 private:
  Parts constant_parts(const llvm::Constant& value);
  Parts build(const llvm::Constant& value);
  Parts evaluate(const llvm::Operator& operation);
  Operand address_of(const llvm::GlobalValue& global);

  llvm::DenseMap<const llvm::Value*, Parts> values_;
  /// The constants that take no code, and so are the same wherever they are used.
  llvm::DenseMap<const llvm::Constant*, Parts> constants_;
  llvm::BumpPtrAllocator arena_;
  std::string local_variables_;
  int local_count_ = 0, constant_depth_ = 0;
  const llvm::DILocation* line_ = nullptr;
  bool has_lines_ = false;
};

}  // namespace warpmat::ptx
