#pragma once

#include <optional>
#include <span>
#include <string>

#include "ptx/translate.h"

namespace warpmat::tools {

/// What llc's flags ask for.
struct Request {
  std::string input = "-", output;
  ptx::Options options{.target = {Chip::sm_75}};
  bool names_triple = false;
  bool writes_output = true;
  bool reports_times = false;
  std::string denormals, denormals_f32;  ///< for the functions that do not say
  std::optional<std::string> message;    ///< to print instead of compiling
};

/// Refuses a flag that it does not know, since that might have changed the results.
Request parse_flags(std::span<char* const> arguments);

}  // namespace warpmat::tools
