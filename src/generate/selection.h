#pragma once

#include "catalog/query.h"
#include "generate/picture.h"
#include "warpmat/catalog.h"

// From what a user asks for, in words, to rows of the catalogue and pictures of them.
namespace warpmat::generate {

catalog::Filter filter_of(const Query& query);

/// The rows that pass all of a query.
std::vector<const catalog::Form*> forms_of(const Query& query);

/// The rows of a name that the target, the wave size and the types of A and B leave.
std::vector<const catalog::Form*> forms_named(const std::string& name, const Query& query);

/// Each text is NAME=NUMBER.
catalog::Settings parse_settings(std::span<const std::string> texts);

Picture picture_of(const LayoutQuery& query);

/// As "table", "csv", "json" or "svg".
std::string drawn(const Picture& picture, std::string_view format);

}  // namespace warpmat::generate
