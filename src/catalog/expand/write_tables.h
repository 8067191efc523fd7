#pragma once

#include <span>
#include <string>

#include "catalog/expand/expand.h"

namespace warpmat::catalog {

/// The C++ source that defines the tables of rows.h.
std::string write_tables(std::span<const Row> rows);

}  // namespace warpmat::catalog
