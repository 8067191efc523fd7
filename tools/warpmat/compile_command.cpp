#include <array>

#include "compilation.h"
#include "support/error.h"
#include "support/files.h"
#include "support/heap.h"

namespace warpmat::tools {
namespace {

constexpr auto stages = std::to_array<std::pair<std::string_view, Emit>>({
    {"nvvm", Emit::nvvm},
    {"rocdl", Emit::rocdl},
    {"llvm", Emit::llvm},
    {"ptx", Emit::ptx},
    {"cubin", Emit::cubin},
    {"amdgcn", Emit::amdgcn},
    {"hsaco", Emit::hsaco},
});

struct Request {
  Compilation compilation;
  std::string emit, output = "-";
};

void compile_file(const Request& request) {
  prefer_huge_pages();
  CompileOptions options = request.compilation.options();
  options.leaks = true;
  for (const auto& [name, stage] : stages) {
    if (name == request.emit) options.emit = stage;
  }
  write_file(request.output,
             value_of(compile(read_source(request.compilation.file), options)).code);
}

}  // namespace

void declare_compile(Command command) {
  command.summary("Compile MLIR or LLVM IR for a GPU");
  Request& request = command.runs(compile_file);
  std::vector<std::string> names;
  for (const auto& [name, stage] : stages) names.emplace_back(name);
  request.compilation.declare(command);
  command.choice("--emit", request.emit, names, "Where to stop; by default at the chip's assembly");
  command.option("-o,--output", request.output, "The file to write; by default standard output");
  command.examples({"warpmat compile examples/matmul.mlir -t sm_90 -o matmul.ptx",
                    "warpmat compile examples/matmul.mlir -t sm_80 --family wmma --emit nvvm"});
}

}  // namespace warpmat::tools
