#include "generate/header.h"
#include "generate/inline_assembly.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

constexpr std::string_view preamble = R"(
struct SharedDescriptor { unsigned long long bits; };
struct TensorAddress { unsigned bits; };
template <int count> struct Words { unsigned reg[count]; };
)";

std::string_view register_type(const Operand& operand) {
  switch (operand.type) {
    case Elem::f32: return "float";
    case Elem::f64: return "double";
    case Elem::s32: return "int";
    case Elem::u16: return "unsigned short";
    case Elem::b64: return "unsigned long long";
    case Elem::pred: return "bool";
    default: return "unsigned";
  }
}

std::string parameter(const Form& form, const Operand& operand) {
  const bool is_input = operand.access == Access::in;
  switch (operand.kind) {
    case OperandKind::fragment:
      return formatted("{}{}& {}", is_input ? "const " : "", HeaderWriter::alias(operand),
                       operand.name);
    case OperandKind::address:
      return formatted("{}void* {}", form.memory.writes ? "" : "const ", operand.name);
    case OperandKind::descriptor: return formatted("SharedDescriptor {}", operand.name);
    case OperandKind::tensor_address: return formatted("TensorAddress {}", operand.name);
    default:
      if (operand.in_braces)
        return formatted("const Words<{}>& {}", operand.registers, operand.name);
      return formatted("{}{} {}", register_type(operand), is_input ? "" : "&", operand.name);
  }
}

std::string expression(const InlineAssembly::Binding& binding) {
  const Operand& operand = *binding.operand;
  if (operand.kind == OperandKind::fragment || operand.in_braces) {
    return formatted("{}.reg[{}]", operand.name, binding.index);
  }
  if (operand.kind == OperandKind::address && binding.letter == 'r') {
    return formatted("unsigned(__cvta_generic_to_shared({}))", operand.name);
  }
  if (one_of(operand.kind, OperandKind::descriptor, OperandKind::tensor_address)) {
    return formatted("{}.bits", operand.name);
  }
  return operand.type == Elem::pred ? formatted("int({})", operand.name)
                                    : std::string(operand.name);
}

std::string wrapper(const Form& form, const Syntax& syntax) {
  std::vector<const Operand*> operands;
  std::vector<std::string> parameters;
  for (const uint8_t index : syntax.operands) {
    const Operand& operand = *operands.emplace_back(&form.operands[index]);
    if (operand.kind != OperandKind::immediate) parameters.push_back(parameter(form, operand));
  }
  const InlineAssembly assembly = inline_assembly(form, syntax, '%');
  const std::string outputs = joined(assembly.outputs, ", ", [](const auto& one) {
    return formatted(R"("{}{}"({}))", one.operand->access == Access::out ? '=' : '+', one.letter,
                     expression(one));
  });
  const std::string inputs = joined(assembly.inputs, ", ", [](const auto& one) {
    return formatted(R"("{}"({}))", one.letter, expression(one));
  });
  return HeaderWriter::function(
      "run", operands, parameters,
      formatted("asm volatile(\"{}\"\n      : {}\n      : {}{});", assembly.text, outputs, inputs,
                form.memory.reads || form.memory.writes ? "\n      : \"memory\"" : ""));
}

}  // namespace

std::string cuda_header(Forms forms) {
  HeaderWriter header("cuda");
  std::string instructions;
  for (const Form* form : forms) {
    if (form->vendor() != Vendor::nvidia || form->availability->last != newest_ptx) continue;
    std::string members;
    for (const Operand& operand : form->operands) {
      if (operand.kind != OperandKind::fragment) continue;
      const std::string storage =
          formatted("{} reg[{}]", register_type(operand), operand.ptx_registers());
      members += formatted("  using {} = {};\n", HeaderWriter::alias(operand),
                           header.fragment_type(operand, storage));
    }
    for (const Syntax& syntax : form->syntaxes) members += wrapper(*form, syntax);
    instructions += HeaderWriter::instruction(*form, members);
  }
  return header.finish(preamble, instructions);
}

}  // namespace warpmat::generate
