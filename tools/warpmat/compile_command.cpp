#include "compilation.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

struct Request {
  std::string file;
  Compilation compilation;
  Emission emission;
};

void compile_file(const Request& request) {
  request.emission.write(read_source(request.file), request.compilation.options());
}

}  // namespace

void declare_compile(Command command) {
  command.summary("Compile MLIR or LLVM IR for a GPU");
  Request& request = command.runs(compile_file);
  declare_source(command, request.file);
  request.compilation.declare(command);
  request.emission.declare(command);
  command.examples(
      {"warpmat compile examples/matmul.mlir -t sm_90 -o matmul.ptx",
       "warpmat compile examples/matmul.mlir -t sm_80 --family wmma --emit nvvm",
       "warpmat compile examples/linear.mlir -t sm_90a -o linear.ptx --launch linear.json"});
}

}  // namespace warpmat::tools
