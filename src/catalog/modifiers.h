#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "catalog/form.h"

// What selectors and modifiers do to where a matrix is read from, and to its signs.
namespace warpmat::catalog {

/// Values of a form's scalar operands, by name. One that is left out is 0.
using Settings = std::map<std::string, int, std::less<>>;

/// "0 to 7", or "1 or -1"
std::string values_in_words(std::span<const int> values);

/// Why the form cannot take these settings, with the legal range. Nothing if it can.
std::optional<std::string> why_illegal(const Form& form, const Settings& settings);

/// Where the instruction reads or writes each element of an operand that has this layout.
std::vector<Place> places(const Form& form, const Operand& operand, const Layout& layout,
                          const Settings& settings);

struct Sign {
  bool dropped = false;  ///< the absolute value is taken first
  bool flipped = false;
};

/// What the instruction does to the sign of the element at `place` before it uses it.
Sign sign_at(const Operand& operand, const Place& place, const Settings& settings);

}  // namespace warpmat::catalog
