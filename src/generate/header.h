#pragma once

#include <set>
#include <string>
#include <vector>

#include "catalog/form.h"

namespace warpmat::generate {

/// What the CUDA and the HIP header share: a type for each fragment, with its layout as constexpr
/// functions, and a struct for each instruction.
class HeaderWriter {
 public:
  explicit HeaderWriter(std::string_view language) : language_(language) {}

  /// The C++ type of a fragment whose registers are a member `storage`, as in "float reg[4]".
  std::string fragment_type(const catalog::Operand& operand, const std::string& storage);

  /// `members` are its fragment types and its functions.
  static std::string instruction(const catalog::Form& form, const std::string& members);

  /// The name of an operand's type within its instruction: "A", "ScaleB".
  static std::string alias(const catalog::Operand& operand);

  /// A static function `name`. The immediates among `operands` become its template parameters.
  static std::string function(std::string_view name,
                              const std::vector<const catalog::Operand*>& operands,
                              const std::vector<std::string>& parameters, const std::string& body);

  /// The whole file, in the namespace `warpmat::<language>`.
  std::string finish(std::string_view preamble, const std::string& instructions) const;

 private:
  /// Adds a struct that is named by its text, so that headers which are included together share it.
  std::string define(std::string_view stem, const std::string& definition);
  std::string once(std::string_view name, std::string_view text) const;

  std::string_view language_;
  std::set<std::string> names_;
  std::string details_;
};

}  // namespace warpmat::generate
