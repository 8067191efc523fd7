#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace warpmat::catalog {

/// A name in lower case, without `.sync`, `.aligned` and the state space.
std::string without_optional_qualifiers(std::string_view name);

/// The one spelling shared by all ways to write an instruction. PTX takes most qualifiers in any
/// order, so those that are left are sorted.
std::string canonical_name(std::string_view name);

/// An intrinsic's name without the types that LLVM appends: ".p3", ".v8f32.v16f16", ".i32".
std::string_view without_overload_suffixes(std::string_view name);

/// The key under which the build indexes a name.
uint64_t hash_of(std::string_view text);

/// `text` with each identifier as `replace` gives it. One that a colon follows is an assembler's
/// keyword, as in "cbsz:cbsz", and stays.
std::string replace_words(std::string_view text,
                          const std::function<std::string(std::string_view)>& replace);

}  // namespace warpmat::catalog
