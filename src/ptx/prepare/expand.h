#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>

// Each of these writes the equal of an instruction in simpler IR, just before it. It returns the
// value that replaces it, or any value if it has no result, or null if it is fine as it is. What is
// written may need expanding in its turn.
namespace warpmat::ptx {

using Builder = llvm::IRBuilder<>;

inline llvm::Value* pair(Builder& b, llvm::Type* type, llvm::Value* first, llvm::Value* second) {
  return b.CreateInsertValue(b.CreateInsertValue(llvm::PoisonValue::get(type), first, 0), second,
                             1);
}

// arithmetic.cpp
llvm::Value* expand_arithmetic(Builder& b, llvm::IntrinsicInst& call);

// vectors.cpp
llvm::Value* expand_vectors(Builder& b, llvm::IntrinsicInst& call);

// masked.cpp
llvm::Value* expand_masked(Builder& b, llvm::IntrinsicInst& call);

// wide.cpp
/// Whether an instruction takes or gives integers of more than 64 bits.
bool is_wide(const llvm::Instruction& instruction);
llvm::Value* expand_wide(Builder& b, llvm::Instruction& instruction);

// memory.cpp
llvm::Value* expand_memory(Builder& b, llvm::IntrinsicInst& call);
llvm::Value* expand_va_arg(Builder& b, llvm::VAArgInst& instruction);
llvm::Value* expand_atomic(Builder& b, llvm::AtomicRMWInst& update, int sm);
llvm::Value* expand_atomic(Builder& b, llvm::AtomicCmpXchgInst& exchange);
/// Writes a loop, and has `visit` write its body, for each offset from `first` up to `end`.
void for_offsets(Builder& b, llvm::Value* first, llvm::Value* end, uint64_t step,
                 llvm::function_ref<void(llvm::Value*)> visit);

// variables.cpp
void promote_variables(llvm::Function& function);

// labels.cpp
void number_labels(llvm::Function& function);

// constructors.cpp
void expand_constructors(llvm::Module& module);

}  // namespace warpmat::ptx
