#include <algorithm>
#include <charconv>
#include <cstdlib>

#include <unistd.h>

#include "generate/picture.h"
#include "selection.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

using namespace catalog;

struct LayoutOptions {
  std::string name, operand;
  Selection selection;
  std::vector<std::string> settings;
  std::string swizzle = "none";
  bool transposed = false;
  long block = -1, row = -1, col = -1, lane = -1, reg = -1;
  std::string format = "table", color = "auto", output = "-";
};

Settings parse_settings(const std::vector<std::string>& texts) {
  Settings settings;
  for (const std::string& text : texts) {
    const size_t equals = std::min(text.find('='), text.size());
    const char* end = text.data() + text.size();
    int value = 0;
    const auto read = std::from_chars(std::min(text.data() + equals + 1, end), end, value);
    if (read.ec != std::errc() || read.ptr != end)
      refuse("--set takes NAME=NUMBER, not '{}'", text);
    settings[text.substr(0, equals)] = value;
  }
  return settings;
}

const Operand& operand_named(const Form& form, const std::string& written) {
  const std::string name = lower_case(written);
  const bool is_matrix = one_of(name, "a", "b", "c", "d");
  for (const std::string& candidate : {name, name + "_desc",
                                       std::string(one_of(name, "e", "k") ? "meta"
                                                   : is_matrix            ? "r"
                                                                          : ""),
                                       std::string(name == "c" && form.shape.k > 0 ? "d" : "")}) {
    if (const Operand* found = form.find(candidate)) return *found;
  }
  std::vector<std::string> matrices;
  for (const Operand& operand : form.operands) {
    if (operand.rows > 0) matrices.emplace_back(operand.name);
  }
  refuse("{} has no operand '{}'; its matrices are {}", form.name, written,
         listed(matrices, "and"));
}

/// The first row that takes the settings. Refuses to choose between chips whose layouts differ.
const Form& chosen_form(const LayoutOptions& options, const Settings& settings) {
  const std::vector<const Form*> named = options.selection.forms_named(options.name);
  std::vector<const Form*> forms = named;
  std::erase_if(forms, [&](const Form* form) { return why_illegal(*form, settings).has_value(); });
  if (forms.empty()) refuse("{}", *why_illegal(*named.front(), settings));

  const Form& first = *forms.front();
  for (const Form* other : forms) {
    const bool is_rival = other->lanes == first.lanes &&
                          (other->availability->chips & first.availability->chips) == 0;
    if (is_rival && operand_named(*other, options.operand).layout !=
                        operand_named(first, options.operand).layout) {
      refuse("{} has one layout on {}, and another on {}; choose with -t", first.name,
             chips_in_words(*first.availability), chips_in_words(*other->availability));
    }
  }
  return first;
}

generate::View view_of(const Form& form, const LayoutOptions& options, const Settings& settings) {
  const Form* const self = &form;
  const std::vector<Shape> shapes =
      complete_shape({&self, 1}, Selection{.shape = options.selection.shape}.filter().shape);
  if (shapes.empty())
    refuse("{} has no shape {}; `warpmat show` gives those it has", form.name,
           options.selection.shape);
  return {.settings = settings,
          .shape = shapes.back(),
          .swizzle = {.bytes = options.swizzle == "none" ? 16 : std::stoi(options.swizzle),
                      .piece = options.swizzle == "128x32" ? 32 : 16},
          .transposed = options.transposed};
}

/// Keeps the places that the options ask about, and returns whether they ask about any.
bool narrow(generate::Picture& picture, const LayoutOptions& options) {
  if (std::max({options.block, options.row, options.col, options.lane, options.reg}) < 0)
    return false;
  const auto differs = [](long wanted, int value) { return wanted >= 0 && wanted != value; };
  const Place last = picture.places.back();
  std::erase_if(picture.places, [&](const Place& at) {
    return differs(options.block, at.block) || differs(options.row, at.row) ||
           differs(options.col, at.col) || differs(options.lane, at.lane) ||
           differs(options.reg, at.reg);
  });
  if (picture.places.empty()) {
    fail({}, "{} has no such element or place; it is {}x{}", picture.title, last.row + 1,
         last.col + 1);
  }
  return true;
}

bool wants_colour(const LayoutOptions& options) {
  if (options.color != "auto") return options.color == "always";
  return options.output == "-" && isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
}

void layout(const LayoutOptions& options) {
  const Settings settings = parse_settings(options.settings);
  const Form& form = chosen_form(options, settings);
  const Operand& operand = operand_named(form, options.operand);
  if (operand.kind != OperandKind::descriptor &&
      (options.swizzle != "none" || options.transposed)) {
    refuse("--swizzle and --transposed are for a matrix in shared memory, which {} is not",
           operand.name);
  }
  generate::Picture picture = generate::picture_of(form, operand, view_of(form, options, settings));
  const bool is_partial = narrow(picture, options);
  if (is_partial && options.format == "svg")
    refuse("an SVG shows the whole matrix, not one lane or element");
  write_file(options.output, options.format == "csv"    ? generate::csv(picture)
                             : options.format == "json" ? generate::json(picture)
                             : options.format == "svg"  ? generate::svg(picture)
                             : is_partial ? generate::sentences(picture)
                                          : generate::table(picture, wants_colour(options)));
}

}  // namespace

void declare_layout(Command command) {
  command.summary("Show which lane and register hold each element of an operand");
  LayoutOptions& options = command.runs(layout);
  command.required("NAME", options.name, "A PTX instruction, an AMD mnemonic or an LLVM intrinsic");
  command.required("--operand", options.operand, "a, b, c, d, meta, scale_a, ...");
  options.selection.declare_target(command);
  command.option("--type", options.selection.type,
                 "For AMD's f8f6f4, the formats of the inputs: A,B");
  command.option("--shape", options.selection.shape,
                 "For tcgen05.mma, the shape; by default the largest");
  command.option("--set", options.settings,
                 "A selector or modifier, as NAME=NUMBER; may be repeated");
  command.choice("--swizzle", options.swizzle, {"none", "32", "64", "128", "128x32"},
                 "For a matrix in shared memory, its swizzle in bytes");
  command.flag("--transposed", options.transposed, "That matrix is M- or N-major");
  command.option("--block", options.block, "Only the elements of this block");
  command.option("--row", options.row, "Only those of this row");
  command.option("--col", options.col, "Only those of this column");
  command.option("--lane", options.lane, "Only those that this lane holds");
  command.option("--register", options.reg, "Only those in this register");
  command.choice("--format", options.format, {"table", "csv", "json", "svg"}, "By default a table");
  command.choice("--color", options.color, {"auto", "always", "never"},
                 "By default, only on a terminal");
  command.option("-o,--output", options.output, "The file to write, instead of standard output");
  command.examples(
      {"warpmat layout mma.m16n8k16.row.col.f32.f16.f16.f32 --operand a",
       "warpmat layout v_mfma_f32_32x32x8_f16 --operand d --row 9 --col 4",
       "warpmat layout v_mfma_f32_16x16x4_4b_f16 --operand a --set cbsz=2 --set abid=1",
       "warpmat layout wgmma.mma_async.m64n16k16.f32.f16.f16 --operand b --swizzle 128"});
}

}  // namespace warpmat::tools
