// Holds the simulator against a GPU, on the cases that `make gpu-bundle` writes. A recording is the
// card's chip, and then a line for each case: its name, a digest of its input, and one of its
// result.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "gpu/gpu.h"
#include "runner/runner.h"
#include "runner/words.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view usage =
    "usage: warpmat-compare record|check FOLDER RECORDING\n"
    "  record  adds what the first GPU gives for the cases in FOLDER that RECORDING lacks\n"
    "  check   says where the simulator gives other bits";

/// The status after a kernel has failed on the card, which only a new process can use again.
constexpr int start_again = 3;
constexpr int most_differences_kept = 32;

/// FNV-1a
uint64_t digest(std::string_view bytes, uint64_t state = 0xcbf29ce484222325) {
  for (const unsigned char byte : bytes) state = (state ^ byte) * 0x100000001b3;
  return state;
}

/// A line of cases.txt, in fields between tabs: a name, chips, a PTX file, and then options and
/// arguments as `warpmat run` takes them. A chip such as "sm_80=7.0" gives the file its header.
class Case {
 public:
  static std::optional<Case> for_chip(std::string_view line, int sm) {
    const std::vector fields = split(line, '\t');
    if (fields.size() < 3) fail({"cases.txt"}, "'{:.60}' lacks its chips or its file", line);
    for (const std::string_view entry : split(fields[1], ',')) {
      const std::vector parts = split(entry, '=');
      if (parts.empty() || info(parse_chip(parts[0])).sm != sm) continue;
      return Case(fields, parse_target(parts[0], parts.size() > 1 ? parts[1] : ""));
    }
    return std::nullopt;
  }

  std::string_view name() const { return fields_[0]; }

  /// One run, from the files.
  class Run {
   public:
    explicit Run(const Case& of)
        : arguments_(of.read_words(options_)),
          code_{read_source(std::string(of.fields_[2])), of.target_} {
      if (const std::optional version = of.target_.ptx) {
        code_.ptx.contents.insert(
            0, formatted(".version {}\n.target {}\n.address_size 64\n", *version, of.target_.chip));
      }
      input = state(digest(formatted("{}", fmt::join(std::span(of.fields_).subspan(3), " ")),
                           digest(code_.ptx.contents)));
    }

    /// The digest of the arrays afterwards.
    Result<std::string> on(Device device) {
      options_.device = device;
      return attempt([&] {
        runner::run(code_, arguments_.values(), options_);
        return state(0);
      });
    }

    /// Writes the arrays that differ from those of another run.
    void save(const Run& other, const std::string& stem) const {
      for (size_t i = 0; i < arguments_.files().size(); ++i) {
        const auto &own = arguments_.files()[i], &others = other.arguments_.files()[i];
        if (own && own->contents() != others->contents())
          write_file(formatted("{}.{}.npy", stem, i), own->contents());
      }
    }

    std::string input;

   private:
    std::string state(uint64_t seed) const {
      for (const auto& file : arguments_.files())
        seed = file ? digest(file->contents(), seed) : seed;
      return formatted("{:016x}", seed);
    }

    RunOptions options_;
    runner::ArgumentFiles arguments_;
    runner::Runnable code_;
  };

 private:
  Case(std::vector<std::string_view> fields, Target target)
      : fields_(std::move(fields)), target_(target) {}

  /// Sets the options, and returns the arguments.
  std::vector<std::string> read_words(RunOptions& options) const {
    std::vector<std::string> arguments;
    for (size_t i = 3; i < fields_.size(); ++i) {
      const std::string_view word = fields_[i];
      if (!word.starts_with("--") || i + 1 == fields_.size()) {
        arguments.emplace_back(word);
      } else if (word == "--kernel") {
        options.kernel = fields_[++i];
      } else if (word == "--shared") {
        options.shared_bytes = runner::whole_number(fields_[++i], word);
      } else {
        (word == "--grid"    ? options.grid
         : word == "--block" ? options.block
                             : options.cluster) = runner::whole_numbers(fields_[++i], ',', word);
      }
    }
    return arguments;
  }

  std::vector<std::string_view> fields_;
  Target target_;
};

struct Recording {
  struct Entry {
    std::string input, result;  ///< the second is empty if the card failed
  };

  explicit Recording(const std::string& path) {
    std::string text = read_file(path);
    std::erase(text, '\r');
    const std::vector lines = split(text, '\n');
    if (lines.empty()) fail({path}, "a recording starts with its chip");
    sm = info(parse_chip(lines[0].substr(0, lines[0].find(' ')))).sm;
    for (const std::string_view line : std::span(lines).subspan(1)) {
      std::vector words = split(line, ' ');
      words.resize(3);
      entries[std::string(words[0])] = {std::string(words[1]), std::string(words[2])};
    }
  }

  int sm;
  std::map<std::string, Entry, std::less<>> entries;
};

void say(const std::string& line) { write_file("-", line + '\n'); }

int record(std::span<const std::string_view> lines, const std::string& path) {
  const gpu::Card card = gpu::cards().front();
  if (!fs::exists(path)) write_file(path, formatted("sm_{} {}", card.sm, card.name));
  const Recording earlier(path);
  if (earlier.sm != card.sm)
    fail({path}, "this is of sm_{}, and the card is sm_{}", earlier.sm, card.sm);
  std::ofstream out(path, std::ios::app);
  int differences = 0;
  for (const std::string_view line : lines) {
    const std::optional one = Case::for_chip(line, card.sm);
    if (!one) continue;
    Case::Run on_card(*one);
    const auto found = earlier.entries.find(one->name());
    if (found != earlier.entries.end() && found->second.input == on_card.input) continue;
    // A kernel that hangs is thus left out of the next attempt.
    out << '\n' << one->name() << ' ' << on_card.input << std::flush;
    Result<std::string> result = on_card.on(Device::gpu);
    if (result) out << ' ' << *result << std::flush;
    if (!out) fail({path}, "cannot write the file");
    if (!result) {
      say(formatted("{}: {}", one->name(), result.error().text()));
      return start_again;
    }
    Case::Run simulated(*one);
    Result<std::string> expected = simulated.on(Device::simulator);
    if ((expected && *expected == *result) || ++differences > most_differences_kept) continue;
    const std::string stem = fs::path(path).replace_filename(one->name()).string();
    on_card.save(simulated, stem + ".card");
    simulated.save(on_card, stem + ".sim");
  }
  return 0;
}

int check(std::span<const std::string_view> lines, const std::string& path) {
  const Recording recording(path);
  int same = 0, wrong = 0, missing = 0;
  for (const std::string_view line : lines) {
    const std::optional one = Case::for_chip(line, recording.sm);
    if (!one) continue;
    Case::Run run(*one);
    const auto found = recording.entries.find(one->name());
    if (found == recording.entries.end() || found->second.input != run.input) {
      ++missing;
      continue;
    }
    Result<std::string> result = run.on(Device::simulator);
    const bool is_same = result && *result == found->second.result;
    ++(is_same ? same : wrong);
    if (is_same) continue;
    say(formatted("{}: {}", one->name(),
                  !result                        ? result.error().text()
                  : found->second.result.empty() ? "failed on the card"
                                                 : "the bits differ"));
  }
  say(formatted("{} cases have the card's bits, {} do not, and {} are not recorded", same, wrong,
                missing));
  return same > 0 && wrong == 0 ? 0 : 1;
}

int run(std::span<char*> words) {
  const std::string_view mode = words.size() == 3 ? words[0] : "";
  if (mode != "record" && mode != "check") refuse("{}", usage);
  const std::string recording = fs::absolute(words[2]);
  const std::string cases = read_file(fs::path(words[1]) / "cases.txt");
  fs::current_path(words[1]);
  return (mode == "record" ? record : check)(split(cases, '\n'), recording);
}

}  // namespace
}  // namespace warpmat::tools

int main(int argc, char** argv) {
  auto result = warpmat::attempt([&] { return warpmat::tools::run({argv + 1, argv + argc}); });
  if (result) return *result;
  std::fputs(result.error().text().c_str(), stderr);
  return warpmat::status_of(result.error());
}
