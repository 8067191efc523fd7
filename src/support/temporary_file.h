#pragma once

#include <string>
#include <string_view>

#include <llvm/Support/FileUtilities.h>

#include "support/error.h"

namespace warpmat {

/// A file that is there until this ends. It is for the parts that link LLVM.
struct TemporaryFile {
  explicit TemporaryFile(std::string_view extension = "") {
    llvm::SmallString<128> made;
    if (const auto error = llvm::sys::fs::createTemporaryFile("warpmat", extension, made))
      fail({}, "cannot make a temporary file: {}", error.message());
    path = made.str();
    remover.setFile(path);
  }

  std::string path;
  llvm::FileRemover remover;
};

}  // namespace warpmat
