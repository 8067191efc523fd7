// Arguments, results and calls.
#include <llvm/IR/GlobalAlias.h>

#include "ptx/instructions.h"
#include "ptx/signature.h"
#include "ptx/uses.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

Address slot_address(Translator& t, StringRef name) { return {t.symbol(name, 64), Space::param}; }

Parts read_slot(Translator& t, const Slot& slot, StringRef name) {
  const Shape& shape = t.shape(slot.type);
  if (slot.is_array) return read(t, shape, slot_address(t, name), slot.alignment);
  Type* whole = Type::getIntNTy(slot.type->getContext(), 8 * slot.bytes);
  return t.from_register(read(t, t.shape(whole), slot_address(t, name), slot.alignment)[0], shape);
}

void write_slot(Translator& t, const Slot& slot, StringRef name, Parts value) {
  if (slot.is_array)
    return write(t, value, t.shape(slot.type), slot_address(t, name), slot.alignment);
  const Operand whole = t.code.plain(resize(t.code, value[0], 8 * slot.bytes, slot.is_signed));
  t.code << Opcode{"st.param", bit_type(whole.bits)} << slot_address(t, name) << ", " << whole
         << ";\n";
}

/// Copies what a byval argument points to, padding included.
void copy_pointee(Translator& t, const CallBase& call, unsigned index, uint64_t bytes, Address to,
                  Align alignment) {
  if (bytes == 0) return;
  if (bytes > most_parts)
    t.fail("a byval argument has at most {} bytes, not {}", most_parts, bytes);
  const Shape& shape = t.shape(FixedVectorType::get(Type::getInt8Ty(call.getContext()), bytes));
  const Parts value =
      read(t, shape, address(t, call.getArgOperand(index)), call.getParamAlign(index).valueOrOne());
  write(t, value, shape, to, alignment);
}

Operand byval_pointer(Translator& t, const Argument& argument, StringRef name) {
  Operand pointer = t.symbol(name, 64);
  pointer.space = Space::param;
  if (!is_kernel(*t.function) && !is_only_read(argument, Reach::constant_offsets)) {
    // Taking its address makes ptxas keep the parameter in local memory.
    pointer.bits = t.pointer_bits(Space::local);
    pointer = t.code.in_register(within_space(pointer));
    pointer.space = Space::local;
  }
  return convert_space(t, pointer, Space::generic, t.space_of(argument.getType()));
}

Operand kernel_pointer(Translator& t, const Argument& argument, Operand pointer) {
  pointer.read_only = argument.hasNoAliasAttr() && argument.onlyReadsMemory();
  return t.space_of(argument.getType()) == Space::generic
             ? known_to_be_in(t, pointer, Space::global)
             : pointer;
}

/// Lays the arguments after the fixed ones out in local memory, and returns a pointer to them.
Operand pack_variadic(Translator& t, const CallBase& call) {
  const DataLayout& layout = t.unit.layout;
  const unsigned fixed = call.getFunctionType()->getNumParams();
  const auto type_of = [&](unsigned i) {
    return call.isByValArgument(i) ? call.getParamByValType(i) : call.getArgOperand(i)->getType();
  };
  SmallVector<uint64_t> offsets;
  uint64_t size = 0;
  Align alignment(8);
  for (unsigned i = fixed; i < call.arg_size(); ++i) {
    t.shape(type_of(i));
    alignment = std::max(alignment, layout.getABITypeAlign(type_of(i)));
    offsets.push_back(alignTo(size, layout.getABITypeAlign(type_of(i))));
    size = offsets.back() + layout.getTypeAllocSize(type_of(i));
  }
  const Operand buffer = t.local_variable(size, alignment);
  for (unsigned i = fixed; i < call.arg_size(); ++i) {
    Address to = address(t.code, buffer, Space::generic);
    to.base.value = offsets[i - fixed];
    const Align known = commonAlignment(alignment, to.base.value);
    if (call.isByValArgument(i)) {
      copy_pointee(t, call, i, layout.getTypeAllocSize(type_of(i)), to, known);
    } else {
      write(t, t.parts(call.getArgOperand(i)), t.shape(type_of(i)), to, known);
    }
  }
  return buffer;
}

/// The function whose own signature a call follows, if it has one.
const Function* direct_callee(const CallBase& call) {
  const Value* called = call.getCalledOperand();
  while (const auto* alias = dyn_cast<GlobalAlias>(called)) called = alias->getAliasee();
  const auto* callee = dyn_cast<Function>(called);
  if (callee == nullptr || callee->getFunctionType() != call.getFunctionType()) return nullptr;
  const bool agrees = all_of(callee->args(), [&](const Argument& argument) {
    return argument.hasByValAttr() ||
           !call.getAttributes().hasParamAttr(argument.getArgNo(), Attribute::ByVal);
  });
  return agrees ? callee : nullptr;
}

void declare_prototype(Code& code, Label label, const Signature& signature) {
  code << "\t" << label << ": .callprototype ("
       << (signature.result ? signature.result->declaration("_") : "") << ") _ (";
  for (const Slot& slot : signature.parameters) {
    code << (&slot == signature.parameters.data() ? "" : ", ") << slot.declaration("_");
  }
  code << ");\n";
}

}  // namespace

void receive_arguments(Translator& t) {
  const Function& function = *t.function;
  const Signature signature = signature_of(t.unit, function);
  t.result_slot = signature.result;
  for (const Argument& argument : function.args()) {
    if (argument.use_empty()) continue;
    const Slot& slot = signature.parameters[argument.getArgNo()];
    const std::string name = parameter_name(t.unit, function, argument.getArgNo());
    if (slot.is_byval) {
      t.define(argument, t.keep(byval_pointer(t, argument, name)));
    } else if (is_kernel(function) && slot.type->isPointerTy()) {
      t.define(argument, t.keep(kernel_pointer(t, argument, read_slot(t, slot, name)[0])));
    } else {
      t.define(argument, read_slot(t, slot, name));
    }
  }
  if (function.isVarArg()) {
    t.variadic_arguments = read_slot(t, signature.parameters.back(),
                                     parameter_name(t.unit, function, function.arg_size()))[0];
  }
}

void return_from(Translator& t, const ReturnInst& instruction) {
  if (const Value* value = instruction.getReturnValue()) {
    write_slot(t, *t.result_slot, result_name(t.unit), t.parts(value));
  }
  t.code << "\tret;\n";
}

Parts call_function(Translator& t, const CallBase& call) {
  const std::string returned = t.unit.inner_name("__result");
  Code& code = t.code;
  const Function* callee = direct_callee(call);
  if (callee != nullptr && is_kernel(*callee)) t.fail("a kernel can be launched, but not called");
  Signature signature =
      callee != nullptr
          ? signature_of(t.unit, *callee)
          : signature_of(t.unit, *t.function, *call.getFunctionType(), call.getAttributes());
  const Operand target = callee != nullptr ? code.symbol(t.unit.refer_to(*callee), 64)
                                           : code.in_register(t.scalar(call.getCalledOperand()));
  const size_t fixed = call.getFunctionType()->getNumParams();
  const Operand rest = call.getFunctionType()->isVarArg() ? pack_variadic(t, call) : Operand();

  code << "\t{\n";
  std::string names;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    Slot& slot = signature.parameters[i];
    const std::string name = t.unit.inner_name(formatted("__param{}", i));
    names += (i > 0 ? ", " : "") + name;
    code << "\t" << slot.declaration(name) << ";\n";
    if (slot.is_byval) {
      copy_pointee(t, call, i, slot.bytes, slot_address(t, name), slot.alignment);
    } else {
      slot.is_signed |= i < fixed && call.paramHasAttr(i, Attribute::SExt);
      write_slot(t, slot, name, i < fixed ? t.parts(call.getArgOperand(i)) : Parts(&rest, 1));
    }
  }
  if (signature.result) code << "\t" << signature.result->declaration(returned) << ";\n";
  const Label prototype = code.fresh_label();
  if (callee == nullptr) declare_prototype(code, prototype, signature);
  code << Opcode{callee != nullptr ? "call.uni" : "call"};
  if (signature.result) code << "(" << returned << "), ";
  code << target << ", (" << names << ")";
  if (callee == nullptr) code << ", " << prototype;
  code << ";\n";
  const Parts result = signature.result ? read_slot(t, *signature.result, returned) : Parts();
  code << "\t}\n";
  return result;
}

}  // namespace warpmat::ptx
