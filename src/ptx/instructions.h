#pragma once

#include "ptx/translator.h"

// The code for each kind of instruction. An `Operator` is an instruction or a constant expression.
namespace warpmat::ptx {

// control.cpp
/// Writes the body of the function.
void translate_blocks(Translator& t, const llvm::Function& function);

// integer.cpp
Parts integer_arithmetic(Translator& t, const llvm::Operator& operation);
Parts integer_comparison(Translator& t, const llvm::ICmpInst& comparison);
Parts integer_cast(Translator& t, const llvm::Operator& cast);
Parts integer_intrinsic(Translator& t, const llvm::CallBase& call);
Parts select(Translator& t, const llvm::SelectInst& choice);
/// Compares two integers of any width.
Operand compare(Code& code, llvm::CmpInst::Predicate predicate, Parts a, Parts b);
Operand choose(Code& code, Operand condition, Operand if_true, Operand if_false);

// division.cpp
Operand divide(Translator& t, const llvm::Operator& operation, Operand a, Operand b);

// wide.cpp
/// Arithmetic on integers of over 64 bits. A shift is by a constant.
void wide_arithmetic(Code& code, unsigned opcode, Parts a, Parts b, std::span<Operand> result);

// floating.cpp
Parts float_arithmetic(Translator& t, const llvm::Operator& operation);
Parts float_comparison(Translator& t, const llvm::FCmpInst& comparison);
Parts float_intrinsic(Translator& t, const llvm::CallBase& call);

// conversion.cpp
Parts float_cast(Translator& t, const llvm::Operator& cast);

// aggregate.cpp
Parts extract_value(Translator& t, const llvm::ExtractValueInst& extract);
Parts insert_value(Translator& t, const llvm::InsertValueInst& insert);
Parts extract_element(Translator& t, const llvm::Operator& extract);
Parts insert_element(Translator& t, const llvm::Operator& insert);
Parts shuffle(Translator& t, const llvm::Operator& operation);
Parts bit_cast(Translator& t, const llvm::Operator& cast);
Parts freeze(Translator& t, const llvm::Value& value);

// address.cpp
Parts element_pointer(Translator& t, const llvm::GEPOperator& gep);
/// Makes the first addresses of a block that only this one leads to, for its siblings to share.
void anticipate_addresses(Translator& t, const llvm::BasicBlock& block);
Parts space_cast(Translator& t, const llvm::Operator& cast);
Parts stack_allocation(Translator& t, const llvm::AllocaInst& alloca);
/// A pointer as an address in the most specific space that is known for it.
Address address(Translator& t, const llvm::Value* pointer);
/// The same, for a pointer in hand whose type names `declared`.
Address address(Code& code, Operand pointer, Space declared);
/// What is held for a pointer: its address in the space that it is known to point into.
Operand within_space(Operand pointer);
/// A generic pointer that is known to point into `space`.
Operand known_to_be_in(Translator& t, Operand pointer, Space space);
/// An address in one space as an address in another.
Operand convert_space(Translator& t, Operand pointer, Space from, Space to);

// memory.cpp
Parts load(Translator& t, const llvm::LoadInst& access);
void store(Translator& t, const llvm::StoreInst& access);
Parts uniform_load(Translator& t, const llvm::CallBase& call);
Address writable_address(Translator& t, const llvm::Value* pointer);
/// Reads or writes a whole value, in pieces as wide as its alignment allows.
Parts read(Translator& t, const Shape& shape, Address from, llvm::Align alignment,
           std::string_view opcode = "ld");
void write(Translator& t, Parts value, const Shape& shape, Address to, llvm::Align alignment,
           std::string_view opcode = "st");

// atomics.cpp
Parts atomic_load(Translator& t, const llvm::LoadInst& access);
void atomic_store(Translator& t, const llvm::StoreInst& access);
Parts atomic_update(Translator& t, const llvm::AtomicRMWInst& update);
Parts compare_and_swap(Translator& t, const llvm::AtomicCmpXchgInst& exchange);
void fence(Translator& t, const llvm::FenceInst& instruction);

// calls.cpp
void receive_arguments(Translator& t);
void return_from(Translator& t, const llvm::ReturnInst& instruction);
Parts call_function(Translator& t, const llvm::CallBase& call);

// intrinsics.cpp
Parts call_intrinsic(Translator& t, const llvm::CallBase& call);

// matrix.cpp
Parts matrix_intrinsic(Translator& t, const llvm::CallBase& call,
                       std::span<const catalog::IntrinsicUse> rows);

// nvvm.cpp
Parts nvvm_intrinsic(Translator& t, const llvm::CallBase& call,
                     const catalog::nvvm::Intrinsic& intrinsic);

// assembly.cpp
Parts inline_assembly(Translator& t, const llvm::CallBase& call);
/// Defines the results of an `asm goto`, and returns the number of the successor that it chose.
Operand jumping_assembly(Translator& t, const llvm::CallBrInst& call);

}  // namespace warpmat::ptx
