#pragma once

#include <string>

#include "command.h"
#include "warpmat/compile.h"

namespace warpmat::tools {

/// The arguments that say what is compiled, and for what.
struct Compilation {
  std::string file, target, ptx, family, wave;

  void declare(Command& command) {
    command.required("FILE", file, "A .mlir, .ll or .bc file, or - for standard input");
    command.required("-t,--target", target, "The chip, such as sm_90a or gfx942");
    command.option("--ptx", ptx, "The PTX version; by default the lowest that serves");
    command.option("--family", family,
                   "The instructions that multiply tiles, such as wmma; by default the best");
    command.choice("--wave", wave, {"32", "64"},
                   "The lanes of a wave, on AMD chips that have both");
  }

  CompileOptions options() const {
    return {
        .target = target, .ptx = ptx, .family = family, .wave = wave.empty() ? 0 : std::stoi(wave)};
  }
};

}  // namespace warpmat::tools
