// llc's flags follow rules of their own: one dash or two, and a value after `=` or a space.
#include "flags.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "support/error.h"
#include "support/few.h"

namespace warpmat::tools {
namespace {

using Text = std::string_view;

struct Parse : Request {
  std::string chip = "sm_75", ptx;
  bool fuses = false;
};

struct Flag {
  Text name;
  Text values;  ///< empty for a switch; "a|b" lists all that it takes
  Text help;
  void (*apply)(Parse&, Text value);
};

bool is_on(Text value) { return one_of(value, "true", "1"); }

void set_triple(Parse& parse, Text triple) {
  if (triple.substr(0, triple.find('-')) != "nvptx64" || triple.ends_with("nvcl")) {
    refuse("the target is nvptx64 with CUDA, not '{}'", triple);
  }
  parse.names_triple = true;
}

void set_features(Parse& parse, Text features) {
  for (Text feature : split(features, ',')) {
    if (feature.starts_with('+')) feature.remove_prefix(1);
    if (feature.starts_with("ptx")) {
      parse.ptx = std::max<Text>(parse.ptx, feature.substr(3));
    } else if (feature.starts_with("sm_")) {
      parse.chip = feature;
    } else {
      refuse("unknown feature '{}' in -mattr; it takes a PTX version such as +ptx87", feature);
    }
  }
}

void add_reflections(Parse& parse, Text pairs) {
  for (const Text pair : split(pairs, ',')) {
    const size_t equals = std::min(pair.find('='), pair.size() - 1);
    int value = 0;
    const auto [end, error] =
        std::from_chars(pair.data() + equals + 1, pair.data() + pair.size(), value);
    if (equals == 0 || error != std::errc() || end != pair.data() + pair.size()) {
      refuse("-nvvm-reflect-add takes NAME=NUMBER, not '{}'", pair);
    }
    parse.options.reflections.emplace_back(pair.substr(0, equals), value);
  }
}

void set_contraction(Parse& parse, Text mode) {
  using enum ptx::Contraction;
  parse.options.contraction = mode == "fast" ? everywhere : mode == "on" ? where_flagged : strict;
}

void show_help(Parse& parse, Text);

constexpr Text denormal_modes = "ieee|preserve-sign|positive-zero|dynamic";

// clang-format off
constexpr Flag flags[] = {
  {"mcpu", "CHIP", "sm_70 or later; sm_75 by default", [](Parse& p, Text v) { p.chip = v; }},
  {"mattr", "+ptxNN", "the PTX version; by default the lowest that serves", set_features},
  {"mtriple", "TRIPLE", "nvptx64-nvidia-cuda", set_triple},
  {"march", "ARCH", "nvptx64", set_triple},
  {"o", "FILE", "the output, or - for standard output; by default the input's name with .s",
   [](Parse& p, Text v) { p.output = v; }},
  {"O", "0|1|2|3", "the code is the same at every level", [](Parse&, Text) {}},
  {"filetype", "asm|null", "PTX, or no output", [](Parse& p, Text v) { p.writes_output = v == "asm"; }},
  {"fp-contract", "fast|on|off", "fast fuses even where the IR does not allow it; off splits llvm.fmuladd",
   set_contraction},
  {"nvptx-fma-level", "0|1|2", "above 0, the same as -fp-contract=fast",
   [](Parse& p, Text v) { p.fuses = v != "0"; }},
  {"nvptx-prec-divf32", "0|1|2|3", "div.approx, div.full, div.rn, or div.rn that never flushes",
   [](Parse& p, Text v) { p.options.division = static_cast<ptx::Division>(v[0] - '0'); }},
  {"nvptx-prec-sqrtf32", "", "sqrt.rn, or with =0 sqrt.approx",
   [](Parse& p, Text v) { p.options.exact_square_root = is_on(v); }},
  {"nvptx-approx-log2f32", "", "allows llvm.log2, as lg2.approx",
   [](Parse& p, Text v) { p.options.approximate_log2 = is_on(v); }},
  {"nvptx-short-ptr", "", "shared, const and local pointers have 32 bits",
   [](Parse& p, Text v) { p.options.short_pointers = is_on(v); }},
  {"nvptx-no-f32x2", "", "vectors of f32 are computed lane by lane, even from sm_100",
   [](Parse& p, Text v) { p.options.f32_pairs = !is_on(v); }},
  {"relaxed-atomicrmw", "", "drops the ordering and scope of atomicrmw, as llc does",
   [](Parse& p, Text v) { p.options.relaxed_updates = is_on(v); }},
  {"denormal-fp-math", denormal_modes, "for functions that do not say",
   [](Parse& p, Text v) { p.denormals = v; }},
  {"denormal-fp-math-f32", denormal_modes, "the same for f32 alone",
   [](Parse& p, Text v) { p.denormals_f32 = v; }},
  {"nvvm-reflect-add", "NAME=NUMBER", "an answer for __nvvm_reflect", add_reflections},
  {"time-passes", "", "prints the time of each stage", [](Parse& p, Text v) { p.reports_times = is_on(v); }},
  {"frame-pointer", "KIND", "", [](Parse&, Text) {}},
  {"relocation-model", "MODEL", "", [](Parse&, Text) {}},
  {"version", "", "", [](Parse& p, Text) { p.message = "warpmat-llc " WARPMAT_VERSION "\n"; }},
  {"help", "", "", show_help},
  {"h", "", "", show_help},
};

/// Switches that only tune or check llc's own passes, or allow what need not be done.
constexpr Text without_effect[] = {
  "asm-verbose", "disable-cgp", "disable-lsr", "disable-nvptx-ir-peephole",
  "disable-nvptx-load-store-vectorizer", "disable-post-ra", "disable-verify", "enable-misched",
  "enable-no-infs-fp-math", "enable-no-nans-fp-math", "enable-no-signed-zeros-fp-math",
  "enable-no-trapping-fp-math", "nvptx-mad-wide-opt", "nvptx-sched4reg",
  "verify-machineinstrs",
};
// clang-format on

void show_help(Parse& parse, Text) {
  parse.message =
      "Translates LLVM IR, as text or bitcode, to PTX.\n\nUsage: warpmat-llc [flags] [FILE]\n\n";
  for (const Flag& flag : flags) {
    if (flag.help.empty()) continue;
    *parse.message += formatted("  -{}{}{}\n      {}\n", flag.name, flag.values.empty() ? "" : "=",
                                flag.values, flag.help);
  }
}

void check_value(const Flag& flag, Text value) {
  const Text choices = flag.values.empty() ? "true|false|1|0" : flag.values;
  if (choices.find('|') != Text::npos && std::ranges::count(split(choices, '|'), value) == 0) {
    refuse("-{} takes {}, not '{}'", flag.name, choices, value);
  }
}

std::string output_for(const std::string& input) {
  if (input == "-") return input;
  return (input.ends_with(".ll") || input.ends_with(".bc") ? input.substr(0, input.size() - 3)
                                                           : input) +
         ".s";
}

}  // namespace

Request parse_flags(std::span<char* const> arguments) {
  Parse parse;
  bool has_input = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    Text word = arguments[i];
    if (word.size() < 2 || word[0] != '-') {
      if (std::exchange(has_input, true))
        refuse("there is one input, but both '{}' and '{}' are given", parse.input, word);
      parse.input = word;
      continue;
    }
    word.remove_prefix(word[1] == '-' ? 2 : 1);
    const Text name = word.substr(0, word.starts_with('O') ? 1 : word.find('='));
    if (std::ranges::count(without_effect, name) > 0) continue;
    const Flag* flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == std::end(flags))
      refuse("unknown flag '{}'; `warpmat-llc --help` lists the flags", arguments[i]);

    Text value = word.substr(name.size());
    if (!value.empty()) {
      value.remove_prefix(value[0] == '=' ? 1 : 0);
    } else if (flag->values.empty()) {
      value = "true";
    } else if (++i < arguments.size()) {
      value = arguments[i];
    } else {
      refuse("-{} needs a value: {}", name, flag->values);
    }
    check_value(*flag, value);
    flag->apply(parse, value);
  }
  if (parse.message) return parse;
  if (parse.fuses) set_contraction(parse, "fast");
  parse.options.target = parse_target(parse.chip, parse.ptx);
  if (parse.output.empty()) parse.output = output_for(parse.input);
  return parse;
}

}  // namespace warpmat::tools
