#include "catalog/form.h"

#include <algorithm>
#include <bit>
#include <vector>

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
    default: return formatted("i{}", bits(element));
  }
}

std::vector<std::string> ir_types(const Operand& operand) {
  if (operand.kind == OperandKind::address) return {"ptr"};
  if (operand.kind == OperandKind::tensor_address) {
    return {formatted("ptr addrspace({})", static_cast<int>(Space::tensor))};
  }
  std::vector<std::string> types(operand.ir_values, name_of(operand.ir_type));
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
  const Operand* found = find(letter);
  return found != nullptr ? *found : *find(formatted("{}_desc", letter));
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
  std::vector<std::string> parameters;
  for (const Argument& argument : intrinsic.arguments) {
    if (argument.operand < 0) {
      parameters.push_back(ir_scalar(argument.constant_type));
    } else {
      std::ranges::copy(ir_types(operands[argument.operand]), std::back_inserter(parameters));
    }
  }
  const std::vector<std::string> results =
      result() != nullptr ? ir_types(*result()) : std::vector<std::string>{"void"};
  const std::string returned =
      results.size() == 1 ? results[0] : formatted("{{ {} }}", fmt::join(results, ", "));
  return formatted("{} ({})", returned, fmt::join(parameters, ", "));
}

}  // namespace warpmat::catalog
