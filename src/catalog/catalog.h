#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "catalog/form.h"
#include "warpmat/diagnostic.h"

namespace warpmat::catalog {

/// Every row, family by family.
std::span<const Form> all_forms();

/// The rows of a PTX instruction, with its qualifiers in any order that PTX allows and any state
/// space, or of an AMD mnemonic, which has a row for each generation and wave size.
std::vector<const Form*> find_instruction(std::string_view name);

struct IntrinsicUse {
  const Form* form;
  const Intrinsic* intrinsic;

  /// Calls `visit` with each argument of the intrinsic, and the place of its first value in a call.
  void for_arguments(auto visit) const {
    for (unsigned position = 0; const Argument& argument : intrinsic->arguments) {
      visit(argument, position);
      position += argument.operand < 0 ? 1 : form->operands[argument.operand].ir_values;
    }
  }

  /// Whether a call has the constants that pick this row. `constant_at` gives those that it has.
  bool is_picked_by(auto constant_at) const {
    bool is_picked = true;
    for_arguments([&](const Argument& argument, unsigned position) {
      is_picked &= argument.operand >= 0 ||
                   constant_at(position) == static_cast<uint64_t>(argument.constant);
    });
    return is_picked;
  }
};

/// The rows that an LLVM intrinsic can stand for. The name may have overload suffixes.
std::vector<IntrinsicUse> find_intrinsic(std::string_view name);

/// The state space that the name of a PTX instruction gives.
Space space_named_in(std::string_view name);

/// Why no row has this name: the rules that it breaks, and the nearest names that exist.
Diagnostic explain_unknown(std::string_view name);

/// Why `target` runs none of `forms`, which together are called `what`, and which chips would.
std::string why_none_runs(std::string_view what, std::span<const Form* const> forms,
                          const Target& target);

/// The rows for whatever a user typed: an intrinsic, a mnemonic or a line of PTX. With a target,
/// only those that it has. Throws an `Error` that says why if that leaves none.
std::vector<const Form*> look_up(std::string_view text, const std::optional<Target>& target);

}  // namespace warpmat::catalog
