#include "generate/generate.h"
#include "selection.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

struct ShowOptions {
  std::string name;
  Query query;
  bool json = false;
};

void show(const ShowOptions& options) {
  const std::vector<const catalog::Form*> forms =
      generate::forms_named(options.name, options.query);
  constexpr size_t most_in_full = 4;
  if (options.json) {
    write_file("-", generate::json_object(forms));
  } else if (forms.size() <= most_in_full) {
    write_file("-", generate::description(forms));
  } else {
    const bool share_a_name = forms.front()->name == forms.back()->name;
    write_file(
        "-",
        generate::description({forms.data(), 1}) +
            (share_a_name ? "\nIt has variants for other formats; choose one with --type A,B.\n"
                          : "\nIts constant arguments choose among:\n" + generate::listing(forms)));
  }
}

}  // namespace

void declare_show(Command command) {
  command.summary("Describe an instruction, or say why it does not exist");
  ShowOptions& options = command.runs(show);
  command.required("NAME", options.name, "A PTX instruction, an AMD mnemonic or an LLVM intrinsic");
  declare_target(command, options.query);
  command.option("--type", options.query.type, "For AMD's f8f6f4, the formats of the inputs: A,B");
  command.flag("--json", options.json, "As JSON");
  command.examples({"warpmat show mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
                    "warpmat show llvm.amdgcn.wmma.f32.16x16x16.f16 -t gfx1201 --wave 64"});
}

}  // namespace warpmat::tools
