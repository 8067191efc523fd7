#pragma once

#include <string>

namespace warpmat {

/// The contents of an input file. Its name appears in diagnostics, and its extension gives the
/// language: `.mlir`, `.ll`, `.bc` or `.ptx`.
struct Source {
  std::string name;
  std::string contents;
};

}  // namespace warpmat
