#include <algorithm>
#include <cstdlib>

#include <unistd.h>

#include "selection.h"
#include "support/error.h"
#include "support/files.h"

namespace warpmat::tools {
namespace {

using namespace catalog;

struct LayoutOptions {
  LayoutQuery query;
  std::vector<std::string> settings;
  long block = -1, row = -1, col = -1, lane = -1, reg = -1;
  std::string format = "table", color = "auto", output = "-";
};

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
  LayoutQuery query = options.query;
  query.settings = generate::parse_settings(options.settings);
  generate::Picture picture = generate::picture_of(query);
  const bool is_partial = narrow(picture, options);
  if (is_partial && options.format == "svg")
    refuse("an SVG shows the whole matrix, not one lane or element");
  write_file(options.output, options.format != "table" ? generate::drawn(picture, options.format)
                             : is_partial ? generate::sentences(picture)
                                          : generate::table(picture, wants_colour(options)));
}

}  // namespace

void declare_layout(Command command) {
  command.summary("Show which lane and register hold each element of an operand");
  LayoutOptions& options = command.runs(layout);
  command.required("NAME", options.query.name,
                   "A PTX instruction, an AMD mnemonic or an LLVM intrinsic");
  command.required("--operand", options.query.operand, "a, b, c, d, meta, scale_a, ...");
  declare_target(command, options.query.among);
  command.option("--type", options.query.among.type,
                 "For AMD's f8f6f4, the formats of the inputs: A,B");
  command.option("--shape", options.query.among.shape,
                 "For tcgen05.mma, the shape; by default the largest");
  command.option("--set", options.settings,
                 "A selector or modifier, as NAME=NUMBER; may be repeated");
  command.choice("--swizzle", options.query.swizzle, {"none", "32", "64", "128", "128x32"},
                 "For a matrix in shared memory, its swizzle in bytes");
  command.flag("--transposed", options.query.transposed, "That matrix is M- or N-major");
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
