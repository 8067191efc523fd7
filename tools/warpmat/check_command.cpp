#include <cstdio>

#include "compilation.h"
#include "support/error.h"
#include "support/files.h"
#include "warpmat/check.h"

namespace warpmat::tools {
namespace {

struct Request {
  std::string file;
  Compilation compilation;
  bool uniformity = false;
};

void check_file(const Request& request) {
  const Source source = read_source(request.file);
  const CompileOptions options = request.compilation.options();
  if (request.uniformity) write_file("-", value_of(describe_uniformity(source, options)));
  const Findings findings = value_of(find_faults(source, options));
  for (const Diagnostic& warning : findings.warnings)
    std::fputs(warning.text("warning").c_str(), stderr);
  for (const Diagnostic& error : findings.errors) {
    if (&error == &findings.errors.back()) throw Error(error);
    std::fputs(error.text().c_str(), stderr);
  }
}

}  // namespace

void declare_check(Command command) {
  command.summary("Find wrong uses of matrix instructions in MLIR or LLVM IR");
  Request& request = command.runs(check_file);
  declare_source(command, request.file);
  request.compilation.declare(command);
  command.flag("--uniformity", request.uniformity,
               "Print the IR, and whether each value is the same in a whole warp");
  command.examples({"warpmat check examples/matmul.mlir -t gfx942",
                    "warpmat check kernel.ll -t sm_90a --uniformity"});
}

}  // namespace warpmat::tools
