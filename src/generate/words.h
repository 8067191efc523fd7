#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "catalog/form.h"
#include "generate/generate.h"
#include "support/text.h"

// What the writers share: the catalogue's enumerations as words, and its rows by name.
namespace warpmat::generate {

std::string_view word_for(catalog::Meaning meaning);
std::string_view word_for(catalog::OperandKind kind);
std::string_view word_for(catalog::Access access);
std::string_view word_for(catalog::Dim dim);

/// A name as an identifier: "mma_m16n8k8_row_col_f32_f16_f16_f32". Rows that share a name and a
/// target get the types of their inputs added.
std::string identifier(const catalog::Form& form);

/// All the rows of one name.
struct Instruction {
  std::vector<const catalog::Form*> variants;  ///< those that were asked for come first
  Availability availability;                   ///< of any of them

  const catalog::Form& first() const { return *variants.front(); }
  std::vector<std::string_view> intrinsics() const;
};

std::vector<Instruction> by_name(Forms forms);

std::vector<Chip> chips_of(const Availability& availability);

/// The texts that `write` makes of the items, with a separator between them.
std::string joined(const auto& items, std::string_view separator, auto write) {
  std::string text;
  for (bool first = true; const auto& item : items) {
    if (!std::exchange(first, false)) text += separator;
    text += write(item);
  }
  return text;
}

/// A string literal of JSON, C++ and TableGen alike.
inline constexpr auto literal = [](std::string_view text) { return formatted("{:?}", text); };

}  // namespace warpmat::generate
