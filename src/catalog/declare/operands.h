#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "catalog/form.h"

// The words in which families describe their operands.
namespace warpmat::catalog {

/// Keeps a list for an `Operand` to point at. Only the build's expansion asks for operands.
template <class T>
std::span<const T> keep(std::vector<T> values) {
  static std::deque<std::vector<T>> kept;
  return kept.emplace_back(std::move(values));
}

constexpr Digit digit(Dim dim, int count, int step) {
  return {dim, static_cast<int16_t>(count), static_cast<int16_t>(step)};
}

/// A layout in which each column stands for `group` columns of a sparse matrix.
constexpr Layout in_groups(Layout layout, int group) {
  for (Digits* digits : {&layout.lane, &layout.slot}) {
    Digits widened;
    for (const Digit& one : *digits) {
      widened.push_back(
          digit(one.dim, one.count, one.dim == Dim::col ? one.step * group : one.step));
    }
    *digits = widened;
  }
  layout.cols_per_slot = group;
  return layout;
}

/// A matrix in registers. Its size and register count follow from the layout, whose slots default
/// to the width of `type`. LLVM takes it as one `ir_type` after another, as many as it fills.
Operand fragment(std::string_view name, Elem type, Layout layout, IrType ir_type);

/// A fragment as NVVM's intrinsics take it: a register each, typed only for f16, f32 and f64.
Operand fragment(std::string_view name, Elem type, const Layout& layout);

/// The same operand, as what the instruction writes.
Operand written(Operand operand, Access access = Access::out);

/// The same operand, which all lanes must agree on.
Operand uniform(Operand operand);

/// The same operand, with a sentence for `warpmat show`.
Operand described(Operand operand, std::string_view description);

/// The same operand, which PTX writes without braces.
Operand bare(Operand operand);

/// The same operand, holding whichever of `types` another operand asks for.
Operand holding(Operand operand, std::vector<Elem> types);

/// A pointer to elements of `type`. With a layout, each lane points at the row that it gives.
Operand address(std::string_view name, Elem type, const Layout& layout = {});

/// A matrix in shared memory, given by a descriptor in the format of that name.
Operand descriptor(std::string_view name, Elem type, int rows, int cols, std::string_view format);

/// A matrix in tensor memory, whose 128 lanes of 32-bit columns are the lanes and registers of
/// `layout`.
Operand in_tensor_memory(std::string_view name, Elem type, const Layout& layout);

Operand value(std::string_view name, Elem type, std::string_view description,
              std::vector<int> legal = {});

Operand immediate(std::string_view name, Elem type, std::string_view description,
                  std::vector<int> legal);

/// An immediate that is 0 or 1, and an `i1` to LLVM.
Operand bit(std::string_view name, std::string_view description);

/// Adds operands to a list.
void append(std::vector<Operand>& operands, const std::vector<Operand>& more);

/// 0, 1, ... `count` - 1
std::vector<int> below(int count);

}  // namespace warpmat::catalog
