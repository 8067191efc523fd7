#include <algorithm>
#include <map>

#include "generate/generate.h"
#include "selection.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

struct GenerateOptions {
  std::string language;
  std::string output = "-";
  Query query;
};

void write_catalog(const GenerateOptions& options) {
  const std::map<std::string_view, std::string (*)(generate::Forms)> writers{
      {"cuda", generate::cuda_header},
      {"hip", generate::hip_header},
      {"json", generate::json},
      {"tablegen", generate::tablegen},
      {"html", generate::html}};
  std::vector<const catalog::Form*> forms = generate::forms_of(options.query);
  std::erase_if(forms, [&](const catalog::Form* form) {
    return options.language == (form->vendor() == Vendor::amd ? "cuda" : "hip");
  });
  if (forms.empty()) {
    refuse(
        "these options leave no instruction for {}; `warpmat list` with them shows what they "
        "select",
        options.language);
  }
  write_file(options.output, writers.at(options.language)(forms));
}

}  // namespace

void declare_generate(Command command) {
  command.summary("Write the catalogue as a header, as records or as a page");
  GenerateOptions& options = command.runs(write_catalog);
  command.choice("WHAT", options.language, {"cuda", "hip", "json", "tablegen", "html"},
                 "What to write");
  declare_filters(command, options.query);
  command.option("-o,--output", options.output, "The file to write, instead of standard output");
  command.examples({"warpmat generate cuda -t sm_80 --family mma -o mma.cuh",
                    "warpmat generate html -o catalog.html"});
}

}  // namespace warpmat::tools
