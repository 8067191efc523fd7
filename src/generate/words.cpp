#include "generate/words.h"

#include <algorithm>
#include <array>
#include <set>

#include "catalog/catalog.h"

namespace warpmat::generate {

using namespace catalog;

std::string_view word_for(Meaning meaning) {
  constexpr std::array words{"matmul_add",  "load_tile",    "store_tile",   "load_rows",
                             "store_rows",  "transpose",    "async_matmul", "tensor_matmul",
                             "tensor_load", "tensor_store", "tensor_shift", "tensor_copy"};
  return words.at(static_cast<size_t>(meaning));
}

std::string_view word_for(OperandKind kind) {
  constexpr std::array words{"fragment",       "address", "descriptor",
                             "tensor_address", "value",   "immediate"};
  return words.at(static_cast<size_t>(kind));
}

std::string_view word_for(Access access) {
  constexpr std::array words{"in", "out", "in_out"};
  return words.at(static_cast<size_t>(access));
}

std::string_view word_for(Dim dim) {
  constexpr std::array words{"row", "col", "block", "copy", "selector", "unused"};
  return words.at(static_cast<size_t>(dim));
}

std::string identifier(const Form& form) {
  std::vector<std::string_view> pieces = split(form.name, '.');
  std::erase_if(pieces, [](std::string_view piece) { return one_of(piece, "sync", "aligned"); });
  std::string text = formatted("{}", fmt::join(pieces, "_"));
  for (size_t at = 0; (at = text.find("::")) != std::string::npos;) text.replace(at, 2, "_");
  if (text.ends_with("f8f6f4") && form.vendor() == Vendor::amd) {
    text += formatted("_{}_{}", form.find("a")->type, form.find("b")->type);
  }
  return text;
}

std::vector<std::string_view> Instruction::intrinsics() const {
  std::vector<std::string_view> names;
  for (const Form* form : variants) {
    for (const Intrinsic& intrinsic : form->intrinsics) {
      if (std::ranges::count(names, intrinsic.name) == 0) names.push_back(intrinsic.name);
    }
  }
  return names;
}

std::vector<Instruction> by_name(Forms forms) {
  std::vector<Instruction> all;
  all.reserve(forms.size());
  std::set<std::string_view> seen;
  for (const Form* form : forms) {
    Instruction instruction{.variants = {form}, .availability = *form->availability};
    if (form->vendor() == Vendor::amd) {  // PTX has a name for each row
      if (!seen.insert(form->name).second) continue;
      for (const Form* other : find_instruction(form->name)) {
        if (other == form) continue;
        instruction.variants.push_back(other);
        instruction.availability.chips |= other->availability->chips;
      }
    }
    all.push_back(std::move(instruction));
  }
  return all;
}

std::vector<Chip> chips_of(const Availability& availability) {
  std::vector<Chip> chips;
  std::ranges::copy_if(all_chips, std::back_inserter(chips),
                       [&](Chip chip) { return availability.has(chip); });
  return chips;
}

}  // namespace warpmat::generate
