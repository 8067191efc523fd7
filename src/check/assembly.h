#pragma once

#include <string_view>
#include <vector>

namespace warpmat::check {

/// An instruction in a piece of inline assembly.
struct Statement {
  std::string_view guard;  ///< "$2" in "@$2 bar.sync 0"; empty if it has none
  std::string_view opcode;
  std::vector<std::string_view> operands;  ///< "{$0, $1}" is one
};

/// The instructions in PTX or AMDGCN, without comments, labels, directives and braces of scopes.
std::vector<Statement> statements_in(std::string_view assembly, bool is_ptx);

/// What lies between the commas that are in no bracket and no comment.
std::vector<std::string_view> operands_in(std::string_view list);

/// The numbers of the arguments that a text names, as in "$1" or "${1:r}".
std::vector<unsigned> references_in(std::string_view text);

}  // namespace warpmat::check
