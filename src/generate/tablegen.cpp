#include <map>

#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

constexpr std::string_view classes =
    R"(// Matrix instructions, written by `warpmat generate tablegen`. It needs no other file.

// A digit of a lane or slot number: `count` values, each `step` further along `dim`.
class WarpmatDigit<string dim, int count, int step> {
  string Dim = dim;
  int Count = count;
  int Step = step;
}

class WarpmatOperand<string name, string kind, string access, string type, int registers> {
  string Name = name;
  string Kind = kind;
  string Access = access;
  string Type = type;
  int Registers = registers;
  int Rows = 0;
  int Cols = 0;
  int Blocks = 1;
  list<int> Legal = [];
  // Least significant first. Both are empty if it has no layout, or none is specified.
  list<WarpmatDigit> Lane = [];
  list<WarpmatDigit> Slot = [];
  int SlotBits = 0;
  int FirstBit = 0;
  int ColsPerSlot = 1;
}

// FirstPTX is 87 for version 8.7, and 0 on AMD.
class WarpmatTarget<string chip, int first_ptx> {
  string Chip = chip;
  int FirstPTX = first_ptx;
}

class WarpmatTargets<list<WarpmatTarget> chips, int last_ptx> {
  list<WarpmatTarget> Chips = chips;
  int LastPTX = last_ptx;  // 0 unless PTX has withdrawn it
}

class WarpmatIntrinsic<string name, string signature> {
  string Name = name;
  string Signature = signature;
}

class WarpmatInstruction<string name, string vendor, string family, string meaning> {
  string Name = name;
  string Vendor = vendor;
  string Family = family;
  string Meaning = meaning;
  int M;
  int N;
  int K;
  int Blocks;
  int Lanes;
  bit IsConvergent;
  bit IsDivergenceSource;
  bit IsSparse;
  bit MayLoad;
  bit MayStore;
  int Alignment;
  WarpmatTargets Targets;
  list<string> Syntaxes;
  list<WarpmatOperand> Operands;
  list<WarpmatIntrinsic> Intrinsics;
}

)";

std::string digits(const Digits& all) {
  return joined(all, ", ", [](const Digit& one) {
    return formatted(R"(WarpmatDigit<"{}", {}, {}>)", word_for(one.dim), one.count, one.step);
  });
}

std::string operand_record(const Operand& operand) {
  std::string body;
  const auto let = [&](std::string_view field, const auto& value) {
    body += formatted("  let {} = {};\n", field, value);
  };
  if (operand.rows > 0) {
    let("Rows", operand.rows);
    let("Cols", operand.cols);
    let("Blocks", operand.blocks);
  }
  if (!operand.legal.empty()) let("Legal", formatted("[{}]", fmt::join(operand.legal, ", ")));
  if (const Layout& layout = operand.layout; !layout.empty() && layout.specified) {
    let("Lane", "[" + digits(layout.lane) + "]");
    let("Slot", "[" + digits(layout.slot) + "]");
    let("SlotBits", layout.slot_bits);
    let("FirstBit", layout.first_bit);
    let("ColsPerSlot", layout.cols_per_slot);
  }
  return formatted(R"(WarpmatOperand<"{}", "{}", "{}", "{}", {}>{})", operand.name,
                   word_for(operand.kind), word_for(operand.access), operand.type,
                   operand.registers, body.empty() ? ";" : " {\n" + body + "}");
}

std::string targets_record(const Availability& where) {
  return formatted("WarpmatTargets<[{}], {}>;",
                   joined(chips_of(where), ", ",
                          [&](Chip chip) {
                            return formatted(R"(WarpmatTarget<"{}", {}>)", chip,
                                             where.first_ptx(chip).tenths);
                          }),
                   where.last == newest_ptx ? 0 : where.last.tenths);
}

/// AMD's mnemonics recur, so their records also name the first chip and the wave size.
std::string record_name(const Form& form) {
  if (form.vendor() == Vendor::nvidia) return identifier(form);
  return formatted("{}_{}_w{}", identifier(form), chips_of(*form.availability).front(), form.lanes);
}

}  // namespace

std::string tablegen(Forms forms) {
  std::string parts, instructions;
  std::map<std::string, std::string> names;
  const auto shared = [&](std::string_view stem, const std::string& record) {
    const auto [entry, is_new] =
        names.try_emplace(record, formatted("warpmat_{}{}", stem, names.size()));
    if (is_new) parts += formatted("def {} : {}\n", entry->second, record);
    return entry->second;
  };
  for (const Form* form : forms) {
    const auto [m, n, k, blocks] = form->shape;
    instructions += formatted(
        "\ndef warpmat_{} : WarpmatInstruction<\"{}\", \"{}\", \"{}\", \"{}\"> {{\n"
        "  let M = {}; let N = {}; let K = {}; let Blocks = {}; let Lanes = {};\n"
        "  let IsConvergent = {}; let IsDivergenceSource = {}; let IsSparse = {};\n"
        "  let MayLoad = {}; let MayStore = {}; let Alignment = {};\n"
        "  let Targets = {};\n  let Syntaxes = [{}];\n  let Operands = [{}];\n  let Intrinsics = "
        "[{}];\n}}\n",
        record_name(*form), form->name, form->vendor(), form->family, word_for(form->meaning), m, n,
        k, blocks, form->lanes, form->is_convergent(), form->is_divergence_source(),
        form->arithmetic.sparse, form->memory.reads, form->memory.writes, form->memory.alignment,
        shared("targets", targets_record(*form->availability)),
        joined(form->syntaxes, ", ", [](const Syntax& one) { return literal(one.text); }),
        joined(form->operands, ", ",
               [&](const Operand& one) { return shared("operand", operand_record(one)); }),
        joined(form->intrinsics, ", ", [&](const Intrinsic& one) {
          return formatted(R"(WarpmatIntrinsic<"{}", "{}">)", one.name, form->signature(one));
        }));
  }
  return std::string(classes) + parts + instructions;
}

}  // namespace warpmat::generate
