#include "generate/inline_assembly.h"

#include <map>

#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

/// Whether its address is bound as 32 bits of shared memory, the only space that it can reach.
bool takes_shared_address(const Form& form) {
  return form.memory.spaces == Few<Space, 2>{Space::shared};
}

char constraint_letter(const Form& form, const Operand& operand) {
  switch (operand.kind) {
    case OperandKind::immediate: return 'n';
    case OperandKind::address: return takes_shared_address(form) ? 'r' : 'l';
    case OperandKind::descriptor: return 'l';
    case OperandKind::tensor_address: return 'r';
    case OperandKind::fragment:
    case OperandKind::value: break;
  }
  if (operand.type == Elem::f32) return 'f';
  if (operand.type == Elem::f64) return 'd';
  if (operand.type == Elem::u16) return 'h';
  return operand.type == Elem::b64 ? 'l' : 'r';
}

std::string_view llvm_type(char letter) {
  switch (letter) {
    case 'f': return "float";
    case 'd': return "double";
    case 'l': return "i64";
    case 'h': return "i16";
    default: return "i32";
  }
}

}  // namespace

InlineAssembly inline_assembly(const Form& form, const Syntax& syntax, char sigil) {
  InlineAssembly result;
  std::map<const Operand*, std::string> texts;
  for (const bool outputs : {true, false}) {
    for (const uint8_t index : syntax.operands) {
      const Operand& operand = form.operands[index];
      const bool is_output =
          operand.access != Access::in && operand.kind != OperandKind::tensor_address;
      if (is_output != outputs) continue;
      std::string& text = texts[&operand];
      for (int i = 0; i < (operand.in_braces ? operand.ptx_registers() : 1); ++i) {
        text += formatted("{}{}{}", i > 0 ? ", " : "", sigil,
                          result.outputs.size() + result.inputs.size());
        (outputs ? result.outputs : result.inputs)
            .push_back({&operand, i, constraint_letter(form, operand)});
      }
    }
  }

  std::string set_predicate;  // CUDA has no constraint for one
  const std::string operands =
      form.print_operands(syntax, [&](const Operand& operand) -> std::string {
        const std::string& text = texts.at(&operand);
        if (operand.type != Elem::pred) return operand.in_braces ? "{" + text + "}" : text;
        set_predicate = formatted(".reg .pred p; setp.ne.b32 p, {}, 0;", text);
        return "p";
      });
  result.text = formatted(
      "{} {};", form.spelling(takes_shared_address(form) ? Space::shared : Space::generic),
      operands);
  if (!set_predicate.empty()) result.text = formatted("{{ {} {} }}", set_predicate, result.text);
  return result;
}

std::string llvm_call(const Form& form, const Syntax& syntax) {
  using Binding = InlineAssembly::Binding;
  const InlineAssembly assembly = inline_assembly(form, syntax, '$');
  std::vector<std::string> constraints, arguments;
  const auto pass = [&](const Binding& binding) {
    const Operand& operand = *binding.operand;
    const std::string value = binding.letter == 'n'
                                  ? std::to_string(operand.legal.empty() ? 0 : operand.legal[0])
                              : operand.in_braces ? formatted("%{}{}", operand.name, binding.index)
                                                  : formatted("%{}", operand.name);
    arguments.push_back(formatted("{} {}", llvm_type(binding.letter), value));
  };
  for (const Binding& output : assembly.outputs)
    constraints.push_back(formatted("={}", output.letter));
  for (const Binding& input : assembly.inputs) {
    constraints.emplace_back(1, input.letter);
    pass(input);
  }
  for (size_t i = 0; i < assembly.outputs.size(); ++i) {
    if (assembly.outputs[i].operand->access != Access::in_out) continue;
    constraints.push_back(std::to_string(i));
    pass(assembly.outputs[i]);
  }
  if (form.memory.reads || form.memory.writes) constraints.emplace_back("~{memory}");

  std::string result =
      joined(assembly.outputs, ", ", [](const Binding& one) { return llvm_type(one.letter); });
  if (assembly.outputs.size() != 1) result = result.empty() ? "void" : "{ " + result + " }";
  return formatted(R"(call {} asm sideeffect "{}", "{}"({}){})", result, assembly.text,
                   fmt::join(constraints, ","), fmt::join(arguments, ", "),
                   form.is_convergent() ? " convergent" : "");
}

}  // namespace warpmat::generate
