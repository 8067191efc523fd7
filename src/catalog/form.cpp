#include "catalog/form.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "catalog/names.h"
#include "support/text.h"

namespace warpmat::catalog {
namespace {

std::string ir_scalar(Elem element) {
  switch (element) {
    case Elem::f16: return "half";
    case Elem::bf16: return "bfloat";
    case Elem::f32: return "float";
    case Elem::f64: return "double";
    default: return "i" + std::to_string(bits(element));
  }
}

/// The types of the values that LLVM takes for an operand, with commas between them.
std::string ir_types(const Operand& operand) {
  if (operand.kind == OperandKind::address) return "ptr";
  if (operand.kind == OperandKind::tensor_address) return "ptr addrspace(6)";
  const std::string type = name_of(operand.ir_type);
  std::string types = type;
  for (int i = 1; i < operand.ir_values; ++i) (types += ", ") += type;
  return types;
}

}  // namespace

std::string name_of(Shape shape) {
  return formatted("m{}n{}{}", shape.m, shape.n, shape.k > 0 ? formatted("k{}", shape.k) : "");
}

std::string name_of(IrType type) {
  const std::string scalar = ir_scalar(type.element);
  return type.count == 1 ? scalar : formatted("<{} x {}>", type.count, scalar);
}

Vendor Form::vendor() const {
  return vendor_of(static_cast<Chip>(std::countr_zero(availability->chips)));
}

bool Form::runs_on(const Target& target) const {
  return availability->allows(target) && (vendor() == Vendor::nvidia || lanes == target.wave);
}

const Operand* Form::find(std::string_view operand_name) const {
  const auto found = std::ranges::find(operands, operand_name, &Operand::name);
  return found == operands.end() ? nullptr : &*found;
}

const Operand& Form::matrix(std::string_view letter) const {
  return *std::ranges::find_if(operands, [&](const Operand& one) {
    return one.name.starts_with(letter) && one_of(one.name.substr(letter.size()), "", "_desc");
  });
}

const Operand* Form::result() const {
  const auto found = std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.kind == OperandKind::fragment && operand.access != Access::in;
  });
  return found == operands.end() ? nullptr : &*found;
}

std::string Form::spelling(Space space) const {
  if (space_at == 0 || space == Space::generic) return std::string(name);
  return formatted("{}.{}{}", name.substr(0, space_at), space, name.substr(space_at));
}

std::string Form::print_operands(const Syntax& syntax,
                                 const std::function<std::string(const Operand&)>& print) const {
  return replace_words(syntax.text, [&](std::string_view word) {
    const Operand* operand = find(word);
    return operand != nullptr ? print(*operand) : std::string(word);
  });
}

std::string Form::signature(const Intrinsic& intrinsic) const {
  const Operand* written = result();
  std::string text = written != nullptr ? ir_types(*written) : "void";
  if (written != nullptr && written->ir_values > 1) text = "{ " + text + " }";
  for (const char* before = " ("; const Argument& argument : intrinsic.arguments) {
    text += std::exchange(before, ", ");
    text += argument.operand < 0 ? ir_scalar(argument.constant_type)
                                 : ir_types(operands[argument.operand]);
  }
  return text + ")";
}

int fewest_registers(const Form& form) {
  if (form.meaning == Meaning::matmul_add) {
    // Other products need 24 to 30.
    return form.family == "mma" && form.shape.m == 16 && form.matrix("a").type == Elem::f64 ? 64
                                                                                            : 32;
  }
  const Operand* moved = form.family == "tcgen05" ? form.find("r") : nullptr;
  return moved != nullptr ? moved->layout.slots() * moved->layout.slot_bits / 32 + 18 : 0;
}

}  // namespace warpmat::catalog
