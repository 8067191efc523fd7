#include <algorithm>

#include "compilation.h"
#include "runner/product.h"
#include "runner/words.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

struct Request {
  std::string file, function;
  std::vector<std::string> arguments;
  Compilation compilation;
};

void tune_product(const Request& request) {
  const Source source = read_source(request.file);
  const CompileOptions options = request.compilation.options();
  const Compiled compiled = value_of(compile(source, options));
  if (compiled.products.empty())
    fail({source.name}, "there is no linalg.matmul or linalg.batch_matmul to tune");
  const runner::ArgumentFiles arguments(request.arguments);

  std::vector<std::pair<double, std::string>> times;
  for (const std::string& schedule :
       runner::choose_product(compiled.products, request.function).candidates) {
    const RunOptions timed{.target = options.target,
                           .ptx = options.ptx,
                           .family = options.family,
                           .schedule = schedule,
                           .tf32 = options.tf32,
                           .timed = true,
                           .kernel = request.function};
    times.emplace_back(value_of(run(source, arguments.values(), timed)).microseconds, schedule);
  }
  std::ranges::stable_sort(times, {}, &std::pair<double, std::string>::first);
  std::string table;
  for (const auto& [microseconds, schedule] : times)
    table += formatted("{:10.1f} us  --schedule {}\n", microseconds, schedule);
  write_file("-", table);
}

}  // namespace

void declare_tune(Command command) {
  command.summary(
      "Time the likeliest schedules of a whole product on a GPU, and list the fastest first");
  Request& request = command.runs(tune_product);
  command.required("FILE", request.file, "A .mlir file, or - for standard input");
  command.option("ARG", request.arguments, "For each parameter, a .npy file or a number");
  command.option("--kernel", request.function, "The function, if the file has several");
  request.compilation.declare(command);
  command.examples(
      {"warpmat tune product.mlir -t sm_90a a.npy b.npy d.npy",
       "warpmat tune product.mlir -t sm_80 --schedule tile=128x128 a.npy b.npy d.npy"});
}

}  // namespace warpmat::tools
