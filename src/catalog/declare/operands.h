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

Operand value(std::string_view name, Elem type, std::string_view description,
              std::vector<int> legal = {});

Operand immediate(std::string_view name, Elem type, std::string_view description,
                  std::vector<int> legal);

/// 0, 1, ... `count` - 1
std::vector<int> below(int count);

}  // namespace warpmat::catalog
