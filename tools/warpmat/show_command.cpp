#include "catalog/catalog.h"
#include "command.h"
#include "support/files.h"
#include "support/text.h"

namespace warpmat::tools {
namespace {

struct ShowOptions {
  std::string name;
};

void show(const ShowOptions& options) {
  for (const catalog::Form* form : catalog::look_up(options.name, std::nullopt)) {
    write_file("-", formatted("{}: {}\n", form->name, chips_in_words(*form->availability)));
  }
}

}  // namespace

void declare_show(Command command) {
  command.summary("Describe an instruction");
  ShowOptions& options = command.runs(show);
  command.required("NAME", options.name, "A PTX instruction, an AMD mnemonic or an LLVM intrinsic");
  command.examples({"warpmat show mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"});
}

}  // namespace warpmat::tools
