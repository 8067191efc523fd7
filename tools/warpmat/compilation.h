#pragma once

#include <string>

#include "command.h"
#include "warpmat/compile.h"

namespace warpmat::tools {

/// The options that say what a source is compiled for.
class Compilation {
 public:
  void declare(Command& command);
  CompileOptions options() const;

 private:
  CompileOptions options_;
  std::string wave_;
};

/// The options that say what a compile writes.
struct Emission {
  std::string stage, output = "-", launch;

  /// `stages` may have one that the caller deals with.
  void declare(Command& command, std::vector<std::string> stages = {});
  /// Compiles, writes the files, and says on standard error how each product was scheduled.
  void write(const Source& source, CompileOptions options) const;
};

void declare_source(Command& command, std::string& file);

}  // namespace warpmat::tools
