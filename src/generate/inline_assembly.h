#pragma once

#include <string>
#include <vector>

#include "catalog/form.h"

namespace warpmat::generate {

/// A PTX instruction as inline assembly, with one binding for each register or constant.
struct InlineAssembly {
  struct Binding {
    const catalog::Operand* operand;
    int index;    ///< which of the operand's registers
    char letter;  ///< of the constraint: r, f, d, l, h or n
  };

  std::string text;  ///< binding N is written as `sigil` and N
  std::vector<Binding> outputs, inputs;
};

/// `sigil` is % for CUDA and $ for LLVM. An operand that is read and written is only an output.
InlineAssembly inline_assembly(const catalog::Form& form, const catalog::Syntax& syntax,
                               char sigil);

/// A call of that assembly in LLVM IR, whose arguments are named after the operands.
std::string llvm_call(const catalog::Form& form, const catalog::Syntax& syntax);

}  // namespace warpmat::generate
