#include "compilation.h"
#include "runner/words.h"
#include "support/error.h"
#include "support/files.h"
#include "warpmat/matmul.h"

namespace warpmat::tools {
namespace {

struct Request {
  std::string m = "?", n = "?", k = "?", batch = "1";
  Matmul matmul;
  Compilation compilation;
  Emission emission;
};

void compile_matmul(const Request& request) {
  Matmul matmul = request.matmul;
  matmul.m = runner::product_size(request.m, "--m");
  matmul.n = runner::product_size(request.n, "--n");
  matmul.k = runner::product_size(request.k, "--k");
  matmul.batch = runner::product_size(request.batch, "--batch");
  const Source source = value_of(source_of(matmul));
  if (request.emission.stage != "mlir")
    return request.emission.write(source, request.compilation.options());
  if (!request.emission.launch.empty())
    refuse("--emit mlir comes before any kernel, so there is no --launch");
  write_file(request.emission.output, source.contents);
}

}  // namespace

void declare_matmul(Command command) {
  command.summary("Compile D = activation(scale * A * B + bias + D), without writing its MLIR");
  Request& request = command.runs(compile_matmul);
  Matmul& matmul = request.matmul;
  command.option("--m", request.m, "The rows of A and D; by default given at run time, as with ?");
  command.option("--n", request.n, "The columns of B and D, likewise");
  command.option("--k", request.k, "The columns of A and the rows of B, likewise");
  command.option("--batch", request.batch, "How many products there are, or ?");
  command.option(
      "--type", matmul.type,
      "Of A and B: f16 (the default), bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz, i8, u8, f32 or f64");
  command.option("--result-type", matmul.result_type,
                 "Of D and the bias; by default i32 for integers, f16 for fp8, or else that of A");
  command.flag("--transpose-a", matmul.transpose_a, "A is given as k x m");
  command.flag("--transpose-b", matmul.transpose_b, "B is given as n x k");
  command.flag("--scale", matmul.scale, "Multiply by a last parameter, of f32 (f64 for f64)");
  command.flag("--bias", matmul.bias, "Add a row that is passed after D");
  command.flag("--accumulate", matmul.accumulate, "Add what D holds");
  command.choice("--activation", matmul.activation, {"relu", "gelu"}, "What is applied last");
  request.compilation.declare(command);
  request.emission.declare(command, {"mlir"});
  command.examples(
      {"warpmat matmul --m 4096 --n 4096 --k 4096 --type bf16 -t sm_90a -o mm.ptx --launch mm.json",
       "warpmat matmul --n 4096 --k 1024 --transpose-b --bias --activation gelu -t gfx942 --emit "
       "mlir"});
}

}  // namespace warpmat::tools
