#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/query.h"
#include "command.h"

namespace warpmat::tools {

/// The options with which the catalogue's commands narrow it down.
struct Selection {
  std::string target, ptx;
  long wave = 0;
  std::string vendor, generation, family, type, shape;

  void declare_target(Command& command);
  void declare_filters(Command& command);

  std::optional<Target> parsed_target() const;
  catalog::Filter filter() const;

  /// Those of `forms` that are for the wave size asked for, if one was.
  std::vector<const catalog::Form*> in_wave(std::vector<const catalog::Form*> forms) const;

  /// The rows that pass all of the options.
  std::vector<const catalog::Form*> forms() const;

  /// The rows of a name that the target, the wave size and the types of A and B leave.
  std::vector<const catalog::Form*> forms_named(const std::string& name) const;
};

}  // namespace warpmat::tools
