// For libFuzzer: `make fuzz`. An input is a .npy file, or else PTX, which is read, decoded and run.
#include <algorithm>

#include "runner/npy.h"
#include "runner/runner.h"
#include "sim/read/module.h"
#include "support/error.h"

namespace warpmat {
namespace {

void run_first_kernel(const Source& source) {
  const sim::Module module = sim::read_ptx(source);
  const auto kernel = std::ranges::find(module.functions, true, &sim::Function::is_kernel);
  const auto is_large = [](const sim::Variable& variable) { return variable.bytes > 1 << 20; };
  if (kernel == module.functions.end() || std::ranges::any_of(module.variables, is_large)) return;

  std::vector<std::byte> bytes(4096, std::byte{1});
  const Array array{"a.npy", "i4", {32, 32}, bytes};
  std::vector<Argument> arguments;
  for (const size_t index : kernel->parameters) {
    const sim::Variable& parameter = module.variables[index];
    arguments.push_back(parameter.name.ends_with("map") ? Argument(TensorMap{array, {8, 8}, 32})
                        : parameter.bytes == 8          ? Argument(array)
                                                        : Argument("1"));
  }
  const Chip chip = find_chip(module.target).value_or(Chip::sm_90a);
  const long blocks = info(chip).sm >= 90 ? 2 : 1;
  runner::run(
      {source, {chip}}, arguments,
      {.device = Device::simulator,
       .kernel = std::string(kernel->name),
       .grid = {blocks},
       .cluster = {blocks},
       .block = {source.contents.size() % 2 == 0 ? 128 : 32},
       .shared_bytes = 4096,
       .simulator = {.threads = 1, .max_steps = 500, .stats = source.contents.size() % 8 == 0}});
}

}  // namespace
}  // namespace warpmat

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string contents(data, size);
  (void)warpmat::attempt([&] {
    if (contents.starts_with('\x93'))
      return warpmat::runner::NpyFile("a.npy", contents).array().bytes.size();
    warpmat::run_first_kernel({"k.ptx", contents});
    return size;
  });
  return 0;
}
