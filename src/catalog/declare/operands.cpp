#include "catalog/declare/operands.h"

#include <algorithm>
#include <numeric>

namespace warpmat::catalog {
namespace {

/// Families write digits for the general case, and some of them have one value in a small shape.
Digits without_trivial(const Digits& digits) {
  Digits kept;
  for (const Digit& digit : digits) {
    if (digit.count > 1) kept.push_back(digit);
  }
  return kept;
}

void set_layout(Operand& operand, Layout layout) {
  layout.lane = without_trivial(layout.lane);
  layout.slot = without_trivial(layout.slot);
  const Coordinate last = layout.element_at(layout.lanes() - 1, layout.slots() - 1);
  operand.rows = last.row + 1;
  operand.cols = last.col + layout.cols_per_slot;
  operand.blocks = last.block + 1;
  operand.layout = layout;
}

}  // namespace

Operand fragment(std::string_view name, Elem type, Layout layout, IrType ir_type) {
  if (layout.value_bits == 0) {
    const bool is_sparse_a = layout.cols_per_slot > 1 && layout.slot_bits > 0;
    layout.value_bits = is_sparse_a ? layout.slot_bits : bits(type);
  }
  if (layout.slot_bits == 0) layout.slot_bits = layout.value_bits;
  Operand operand{.name = name, .type = type, .ir_type = ir_type};
  set_layout(operand, layout);
  operand.registers = (layout.slots() * layout.slot_bits + 31) / 32;
  operand.ir_values = std::max(1, operand.registers * 32 / (bits(ir_type.element) * ir_type.count));
  return operand;
}

Operand fragment(std::string_view name, Elem type, const Layout& layout) {
  const IrType ir_type = type == Elem::f16                    ? IrType{Elem::f16, 2}
                         : one_of(type, Elem::f32, Elem::f64) ? IrType{type}
                                                              : IrType{Elem::b32};
  Operand operand = fragment(name, type, layout, ir_type);
  operand.in_braces = true;
  return operand;
}

Operand written(Operand operand, Access access) {
  operand.access = access;
  return operand;
}

Operand uniform(Operand operand) {
  operand.uniform = true;
  return operand;
}

Operand described(Operand operand, std::string_view description) {
  operand.description = description;
  return operand;
}

Operand bare(Operand operand) {
  operand.in_braces = false;
  return operand;
}

Operand holding(Operand operand, std::vector<Elem> types) {
  operand.run_time_types = keep(std::move(types));
  return operand;
}

Operand address(std::string_view name, Elem type, const Layout& layout) {
  Operand operand{.name = name,
                  .kind = OperandKind::address,
                  .type = type,
                  .registers = 2,
                  .ir_type = {Elem::b64}};
  if (!layout.empty()) set_layout(operand, layout);
  operand.layout.slot_bits = operand.layout.value_bits = 64;
  return operand;
}

Operand descriptor(std::string_view name, Elem type, int rows, int cols, std::string_view format) {
  return {.name = name,
          .kind = OperandKind::descriptor,
          .type = type,
          .rows = rows,
          .cols = cols,
          .registers = 2,
          .ir_type = {Elem::b64},
          .uniform = true,
          .bit_fields = format};
}

Operand in_tensor_memory(std::string_view name, Elem type, const Layout& layout) {
  Operand operand = layout.empty() ? Operand{.name = name, .type = type}
                                   : fragment(name, type, layout, {Elem::b32});
  operand.kind = OperandKind::tensor_address;
  operand.registers = operand.ir_values = 1;
  operand.uniform = true;
  return operand;
}

Operand value(std::string_view name, Elem type, std::string_view description,
              std::vector<int> legal) {
  return {.name = name,
          .kind = OperandKind::value,
          .type = type,
          .registers = (bits(type) + 31) / 32,
          .ir_type = {type},
          .legal = keep(std::move(legal)),
          .description = description};
}

Operand immediate(std::string_view name, Elem type, std::string_view description,
                  std::vector<int> legal) {
  Operand operand = uniform(value(name, type, description, std::move(legal)));
  operand.kind = OperandKind::immediate;
  operand.registers = 0;
  return operand;
}

Operand bit(std::string_view name, std::string_view description) {
  return immediate(name, Elem::b1, description, {0, 1});
}

void append(std::vector<Operand>& operands, const std::vector<Operand>& more) {
  operands.insert(operands.end(), more.begin(), more.end());
}

std::vector<int> below(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

}  // namespace warpmat::catalog
