#include <algorithm>
#include <cstdio>
#include <optional>

#include <unistd.h>

#include "command.h"
#include "runner/words.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

using runner::ArgumentFiles, runner::whole_number, runner::whole_numbers;

struct CommandLine {
  std::string file, device, grid, cluster, block, vectors;
  std::vector<std::string> arguments, saves;
  RunOptions run;
  long wave = 0, threads = 0, max_steps = 0;
  bool allows_races = false;
};

/// The file that "N=OUT.npy" asks for. Its contents change as the kernel runs.
OutputFile saved(const ArgumentFiles& arguments, const std::string& request) {
  const std::span files = arguments.files();
  const size_t equals = request.find('=');
  if (equals == std::string::npos || equals + 1 == request.size()) {
    refuse("--save takes N=OUT.npy, not '{}'", request);
  }
  const long index = whole_number(std::string_view(request).substr(0, equals), "--save");
  if (index < 0 || index >= std::ssize(files)) {
    refuse("--save {}: there are {} arguments, counted from 0", request, files.size());
  }
  if (!files[index]) refuse("--save {}: that argument is a number, not an array", request);
  const std::string path = request.substr(equals + 1);
  for (const auto& input : files) {
    if (input) refuse_to_overwrite(input->path(), path);
  }
  return {path, files[index]->contents()};
}

/// Keeps one line up to date on a terminal, and adds a line now and then to a log.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (seconds_ > 0 && is_terminal_) std::fputs("\r\33[K", stderr);
  }

  bool show(uint64_t done, uint64_t blocks) {
    constexpr int seconds_between_lines = 10;
    if (++seconds_ % seconds_between_lines != 0 && !is_terminal_) return true;
    const std::string line = formatted("{} of {} blocks done after {} s", done, blocks, seconds_);
    std::fputs((is_terminal_ ? '\r' + line : line + '\n').c_str(), stderr);
    return true;
  }

 private:
  int seconds_ = 0;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

RunReport launch(const Source& source, const ArgumentFiles& arguments, const CommandLine& line) {
  if (line.threads < 0 || line.threads > 1024)
    refuse("--threads is 1 to 1024, or 0 for every core");
  if (line.max_steps < 0) refuse("--max-steps cannot be negative");
  Progress progress;
  RunOptions options = line.run;
  options.device = line.device == "sim"   ? Device::simulator
                   : line.device == "gpu" ? Device::gpu
                                          : Device::automatic;
  options.wave = static_cast<int>(std::clamp(line.wave, -1L, 1024L));
  options.grid = whole_numbers(line.grid, ',', "--grid");
  options.cluster = whole_numbers(line.cluster, ',', "--cluster");
  options.block = whole_numbers(line.block, ',', "--block");
  options.simulator.threads = static_cast<int>(line.threads);
  options.simulator.max_steps = line.max_steps;
  options.simulator.check_races = !line.allows_races;
  options.simulator.vectors = line.vectors == "baseline" ? HostVectors::baseline
                              : line.vectors == "avx2"   ? HostVectors::avx2
                                                         : HostVectors::avx512;
  options.simulator.progress = [&](uint64_t done, uint64_t blocks) {
    return progress.show(done, blocks);
  };
  return value_of(run(source, arguments.values(), options));
}

std::string stats_table(const RunReport& report) {
  constexpr std::string_view row = "{:>12} {:>14} {:>14}  {}  {}\n";
  std::string table =
      formatted(row, "executions", "bank conflicts", "global sectors", "line", "instruction");
  for (const InstructionStats& one : report.stats) {
    table += formatted(row, one.executions, one.bank_conflicts, one.sectors,
                       formatted("{}:{}", one.where.file, one.where.line), one.opcode);
  }
  return table + formatted("{:>12} warp instructions in all\n", report.instructions);
}

void run_kernel(const CommandLine& line) {
  const Source source = read_source(line.file);
  const ArgumentFiles arguments(line.arguments);
  std::vector<OutputFile> outputs;
  outputs.reserve(line.saves.size());
  for (const std::string& request : line.saves) {
    refuse_to_overwrite(line.file, outputs.emplace_back(saved(arguments, request)).path);
  }

  const RunReport report = launch(source, arguments, line);
  write_file("-", line.run.simulator.stats ? report.printed + stats_table(report) : report.printed);
  write_files(outputs);
  for (const std::string& note : report.notes)
    std::fputs(formatted("note: {}\n", note).c_str(), stderr);
  std::fputs(formatted("ran on {}\n", report.device).c_str(), stderr);
}

}  // namespace

void declare_run(Command command) {
  command.summary("Run a kernel on .npy files, on a GPU or on the simulator");
  CommandLine& line = command.runs(run_kernel);
  command.required("FILE", line.file, "A .mlir, .ll, .bc or .ptx file");
  command.option("ARG", line.arguments,
                 "For each parameter, a .npy file, a number, or a tensor map such as "
                 "a.npy:box=64x32:swizzle=64. After a struct, @16=a.npy sets its field at byte 16");
  command.required("-t,--target", line.run.target, "The chip, such as sm_90a");
  command.option("--ptx", line.run.ptx, "The PTX version to compile for");
  command.option("--family", line.run.family,
                 "The instructions that multiply tiles, as for compile");
  command.option("--wave", line.wave, "32 or 64, on the AMD chips that have both");
  command.option("--schedule", line.run.schedule, "For a whole product, as for compile");
  command.flag("--tf32", line.run.tf32, "Likewise");
  command.choice("--on", line.device, {"sim", "gpu"},
                 "Where to run; by default on a GPU if it is the target's chip");
  command.option("--kernel", line.run.kernel, "The kernel, if the file has several");
  command.option("--grid", line.grid, "X[,Y[,Z]] blocks; by default one");
  command.option("--block", line.block,
                 "X[,Y[,Z]] threads; by default what the kernel requires, or one warp");
  command.option("--cluster", line.cluster, "X[,Y[,Z]] blocks in a cluster");
  command.option("--shared", line.run.shared_bytes, "Bytes of dynamic shared memory");
  command.option("--save", line.saves,
                 "N=OUT.npy writes argument N, counted from 0, as the kernel left it");
  command.flag("--stats", line.run.simulator.stats,
               "Print counts of instructions, bank conflicts and sectors by line");
  command.option("--max-steps", line.max_steps,
                 "Fail when a block has executed this many warp instructions");
  command.flag("--allow-races", line.allows_races, "Do not check shared memory for races");
  command.option("--threads", line.threads,
                 "Host threads for the simulator; by default one for each core");
  command.choice("--host-vectors", line.vectors, {"baseline", "avx2", "avx512"},
                 "The widest host instructions that the simulator may use");
  command.examples(
      {"warpmat run matmul.mlir -t sm_90 --grid 4,4 a.npy b.npy c.npy --save 2=out.npy",
       "warpmat run scale.ptx -t sm_80 --block 256 x.npy -0.5 1000 --save 0=y.npy"});
}

}  // namespace warpmat::tools
