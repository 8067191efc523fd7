// For libFuzzer: `make fuzz`. An input is a .npy file, or else PTX, which is read, decoded and run.
#include <algorithm>
#include <random>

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

/// Replaces a number by one at an edge, or another word by one that the text also has.
void swap_word(std::string& text, std::minstd_rand& random) {
  constexpr std::array edges{"0",  "1",          "3",          "31",
                             "64", "255",        "512",        "65536",
                             "-1", "0x7fffffff", "0x80000000", "0x8000000000000000"};
  const auto any_word = [&] {
    const char* const separators = " \t\n.,;[]{}()";
    const size_t at = random() % text.size(), start = text.find_last_of(separators, at) + 1;
    return std::pair(start, std::min(text.find_first_of(separators, start), text.size()) - start);
  };
  const auto [start, length] = any_word();
  const auto [other, other_length] = any_word();
  const bool is_number = text[start] >= '0' && text[start] <= '9';
  text.replace(start, length,
               is_number ? edges[random() % edges.size()] : text.substr(other, other_length));
}

}  // namespace
}  // namespace warpmat

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, size);
  warpmat::swap_word(text, random);
  return text.copy(data, most);
}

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
// NOLINTEND(readability-identifier-naming)
