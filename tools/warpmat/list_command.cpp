#include "generate/generate.h"
#include "selection.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

using namespace catalog;

struct ListOptions {
  Query query;
  bool json = false, shapes = false;
};

void list(const ListOptions& options) {
  const std::vector<const Form*> forms = generate::forms_of(options.query);
  if (!options.shapes) {
    write_file("-", options.json ? generate::json(forms) : generate::listing(forms));
    return;
  }
  if (options.json) refuse("--shapes prints plain text, and does not go with --json");
  std::string text;
  for (const auto [m, n, k, blocks] :
       complete_shape(forms, generate::filter_of(options.query).shape)) {
    if (k > 0)
      text +=
          formatted("{}x{}x{}{}\n", m, n, k, blocks > 1 ? formatted(" in {} blocks", blocks) : "");
  }
  write_file("-", text);
}

}  // namespace

void declare_list(Command command) {
  command.summary("List matrix instructions");
  ListOptions& options = command.runs(list);
  declare_filters(command, options.query);
  command.flag("--best", options.query.best, "Only the best product for the target and the types");
  command.flag("--shapes", options.shapes,
               "Only the shapes, to complete one that --shape leaves open");
  command.flag("--json", options.json, "All that is known of each, as JSON");
  command.examples({"warpmat list -t sm_90a --type bf16",
                    "warpmat list -t gfx950 --type f16,f16,f32 --best",
                    "warpmat list -t sm_80 --family mma --type s8 --shape '16x8x?' --shapes"});
}

}  // namespace warpmat::tools
