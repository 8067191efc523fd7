#pragma once

#include <span>
#include <string>

#include "catalog/form.h"

// The catalogue, or the part of it that is given, in other languages. docs/generate.md has each.
namespace warpmat::generate {

using Forms = std::span<const catalog::Form* const>;

/// A line for each name, with the chips that have it.
std::string listing(Forms forms);

/// All that is known of each form, for a person to read.
std::string description(Forms forms);

/// An array with an object for each name.
std::string json(Forms forms);

/// The object for the first of the names.
std::string json_object(Forms forms);

std::string cuda_header(Forms forms);
std::string hip_header(Forms forms);
std::string tablegen(Forms forms);
std::string html(Forms forms);

}  // namespace warpmat::generate
