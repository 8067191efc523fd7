#include <chrono>
#include <csignal>
#include <cstdio>

#include <llvm/IR/Module.h>
#include <llvm/Support/BuryPointer.h>

#include "driver/llvm_input.h"
#include "flags.h"
#include "support/error.h"
#include "support/files.h"
#include "support/heap.h"

namespace warpmat::tools {
namespace {

void set_default(llvm::Module& module, llvm::StringRef attribute, const std::string& value) {
  if (value.empty()) return;
  for (llvm::Function& function : module) {
    if (!function.hasFnAttribute(attribute)) function.addFnAttr(attribute, value);
  }
}

int run(const Request& request) {
  if (request.message) {
    write_file("-", *request.message);
    return 0;
  }
  auto lap = [&, last = std::chrono::steady_clock::now()](std::string_view stage) mutable {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double, std::milli> time = now - std::exchange(last, now);
    if (request.reports_times)
      std::fputs(formatted("{}: {:.3f} ms\n", stage, time.count()).c_str(), stderr);
  };

  auto context = std::make_unique<llvm::LLVMContext>();
  auto module = driver::read_llvm(read_source(request.input), *context, request.options.target,
                                  {request.options.short_pointers, !request.names_triple});
  set_default(*module, "denormal-fp-math", request.denormals);
  set_default(*module, "denormal-fp-math-f32", request.denormals_f32);
  lap("read");
  const std::string text = ptx::translate(*module, request.options);
  lap("translate");
  if (request.writes_output) write_file(request.output, text);
  lap("write");

  // Taking the module apart would take longer than translating it did.
  llvm::BuryPointer(std::move(module));
  llvm::BuryPointer(std::move(context));
  return 0;
}

}  // namespace
}  // namespace warpmat::tools

int main(int argc, char** argv) {
  using namespace warpmat;
  prefer_huge_pages();
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);  // the write says so
  auto result = attempt([&] { return tools::run(tools::parse_flags({argv + 1, argv + argc})); });
  if (result) return *result;
  std::fputs(result.error().text().c_str(), stderr);
  return status_of(result.error());
}
