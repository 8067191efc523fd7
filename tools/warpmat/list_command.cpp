#include "catalog/catalog.h"
#include "generate/generate.h"
#include "selection.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

using namespace catalog;

struct ListOptions {
  Selection selection;
  bool json = false, best = false, shapes = false;
};

const Form* best_of(const std::vector<const Form*>& forms, const Selection& selection) {
  Filter filter = selection.filter();
  if (!filter.target || (!filter.type && !filter.product)) {
    refuse("--best needs a target and a type, as in -t sm_90a --type f16,f16,f32");
  }
  const auto ranked = [&](std::vector<const Form*> candidates) {
    std::erase_if(candidates, [&](const Form* form) {  // one type alone is that of the inputs
      return filter.type && form->find("d") != nullptr && form->shape.k > 0 &&
             !(holds(form->matrix("a"), *filter.type) && holds(form->matrix("b"), *filter.type));
    });
    return best_first(std::move(candidates));
  };
  if (const auto here = ranked(forms); !here.empty()) return here.front();

  const Target target = *std::exchange(filter.target, std::nullopt);
  const std::vector<const Form*> elsewhere = ranked(select(filter));
  const std::string what = formatted("such a product of {}", selection.type);
  if (elsewhere.empty()) fail({}, "no chip has {}", what);
  fail({}, "{}", why_none_runs(what, elsewhere, target));
}

void list(const ListOptions& options) {
  std::vector<const Form*> forms = options.selection.forms();
  if (options.best) forms = {best_of(forms, options.selection)};
  if (!options.shapes) {
    write_file("-", options.json ? generate::json(forms) : generate::listing(forms));
    return;
  }
  if (options.json) refuse("--shapes prints plain text, and does not go with --json");
  std::string text;
  for (const auto [m, n, k, blocks] : complete_shape(forms, options.selection.filter().shape)) {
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
  options.selection.declare_filters(command);
  command.flag("--best", options.best, "Only the best product for the target and the types");
  command.flag("--shapes", options.shapes,
               "Only the shapes, to complete one that --shape leaves open");
  command.flag("--json", options.json, "All that is known of each, as JSON");
  command.examples({"warpmat list -t sm_90a --type bf16",
                    "warpmat list -t gfx950 --type f16,f16,f32 --best",
                    "warpmat list -t sm_80 --family mma --type s8 --shape '16x8x?' --shapes"});
}

}  // namespace warpmat::tools
