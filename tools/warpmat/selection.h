#pragma once

#include "command.h"
#include "generate/selection.h"

// The options with which the catalogue's commands narrow it down.
namespace warpmat::tools {

void declare_target(Command& command, Query& query);
void declare_filters(Command& command, Query& query);

}  // namespace warpmat::tools
