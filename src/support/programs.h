#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>
#include <unistd.h>

#include "support/error.h"
#include "support/files.h"

// Running other programs. This is for the parts that link LLVM.
namespace warpmat {

/// A file that is there until this ends.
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

/// Runs a command, and if it fails returns what it said. `setting` is a NAME=value for its
/// environment, unless that has the name already.
inline std::optional<std::string> complaint_of(llvm::ArrayRef<llvm::StringRef> command,
                                               llvm::StringRef setting = {}) {
  std::vector<llvm::StringRef> environment = llvm::toStringRefArray(environ);
  if (!setting.empty() && std::getenv(setting.split('=').first.str().c_str()) == nullptr)
    environment.push_back(setting);
  const TemporaryFile log;
  std::string trouble;
  const int status = llvm::sys::ExecuteAndWait(command.front(), command, environment,
                                               {"", log.path, log.path}, 0, 0, &trouble);
  return status == 0 ? std::nullopt : std::optional(read_file(log.path) + trouble);
}

}  // namespace warpmat
