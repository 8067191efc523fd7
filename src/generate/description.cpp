// What `warpmat list` and `warpmat show` print for a person.
#include <algorithm>
#include <map>
#include <set>

#include "catalog/descriptors.h"
#include "catalog/modifiers.h"
#include "generate/inline_assembly.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

/// Adds lines under a heading, which stands beside the first.
void section(std::string& text, std::string_view heading, const std::vector<std::string>& lines) {
  for (const std::string& line : lines)
    text += formatted("  {:<10}{}\n", std::exchange(heading, ""), line);
}

std::string shape_in_words(const Form& form) {
  const auto [m, n, k, blocks] = form.shape;
  const std::string times = blocks > 1 ? formatted(", in each of {} blocks", blocks) : "";
  if (form.run_time_shapes.empty()) {
    return formatted("{}x{}{}{}", m, n, k > 0 ? formatted("x{}", k) : "", times);
  }
  std::set<int> ms, ns;
  for (const Shape shape : form.run_time_shapes) {
    ms.insert(shape.m);
    ns.insert(shape.n);
  }
  return formatted("M is {}; N is {}; K is {}", values_in_words(std::vector(ms.begin(), ms.end())),
                   values_in_words(std::vector(ns.begin(), ns.end())), k);
}

std::string behaviour_in_words(const Form& form) {
  constexpr std::array meanings{"D = A * B + C",
                                "loads a matrix",
                                "stores a matrix",
                                "loads matrices from the rows that the lanes point at",
                                "stores matrices to the rows that the lanes point at",
                                "transposes a matrix",
                                "D = A * B + D, complete after wgmma.wait_group",
                                "D = A * B + D in tensor memory, complete after tcgen05.commit",
                                "loads from tensor memory, complete after tcgen05.wait::ld",
                                "stores to tensor memory, complete after tcgen05.wait::st",
                                "shifts rows of tensor memory down by one",
                                "copies from shared to tensor memory"};
  std::string text = meanings.at(static_cast<size_t>(form.meaning));
  const Arithmetic& how = form.arithmetic;
  if (how.product != Product::multiply) {
    text += formatted(", with {} for *", how.product == Product::xor_popc ? "XOR" : "AND");
  }
  if (how.sparse) text += "; A is sparse";
  if (how.scale_block > 0) text += formatted("; each {} k share a factor", how.scale_block);
  if (how.satfinite) text += "; sums saturate";
  return text;
}

std::string lanes_in_words(const Form& form) {
  if (!form.is_convergent()) return "one thread issues it";
  return formatted("{} together (convergent){}", form.lanes,
                   form.is_divergence_source() ? "; the result differs by lane" : "");
}

std::vector<std::string> chip_lines(const Form& form) {
  const Availability& where = *form.availability;
  std::vector<std::string> lines{chips_in_words(where)};
  if (form.vendor() == Vendor::amd) return lines;
  const std::vector<Chip> chips = chips_of(where);
  const Chip earliest =
      std::ranges::min(chips, {}, [&](Chip chip) { return where.first_ptx(chip); });
  lines.push_back(formatted("from PTX {}, or the first version that knows the chip",
                            where.first_ptx(earliest)));
  if (where.last != newest_ptx) lines.push_back(formatted("withdrawn after PTX {}", where.last));
  return lines;
}

std::string memory_in_words(const Memory& memory) {
  return formatted("{} {} memory, aligned to {} bytes",
                   memory.reads && memory.writes ? "uses"
                   : memory.reads                ? "reads"
                                                 : "writes",
                   fmt::join(memory.spaces, memory.reads && memory.writes ? " and " : " or "),
                   memory.alignment);
}

std::string operand_in_words(const Operand& operand) {
  const std::string type = operand.run_time_types.empty()
                               ? std::string(name_of(operand.type))
                               : formatted("{}", fmt::join(operand.run_time_types, "|"));
  const std::string matrix =
      formatted("{}{}x{} {}", operand.blocks > 1 ? formatted("{} of ", operand.blocks) : "",
                operand.rows, operand.cols, type);
  switch (operand.kind) {
    case OperandKind::fragment:
      return formatted(
          "{} in {} register{}{}", matrix, operand.registers, operand.registers == 1 ? "" : "s",
          operand.layout.specified ? "" : ", in a layout that the vendor does not specify");
    case OperandKind::address: return formatted("address of {}", type);
    case OperandKind::descriptor: return matrix + " in shared memory, by descriptor";
    case OperandKind::tensor_address:
      return (operand.rows > 0 ? matrix : type) + " in tensor memory";
    case OperandKind::value:
    case OperandKind::immediate: break;
  }
  const std::string what = operand.kind == OperandKind::immediate ? "constant" : type;
  return operand.legal.empty() ? what : formatted("{}, {}", what, values_in_words(operand.legal));
}

std::vector<std::string> operand_lines(const Form& form) {
  const size_t width =
      std::ranges::max(form.operands, {}, [](auto& one) { return one.name.size(); }).name.size();
  std::vector<std::string> lines;
  for (const Operand& operand : form.operands) {
    std::string line = formatted("{:<{}}  {:<6}  {}", operand.name, width, word_for(operand.access),
                                 operand_in_words(operand));
    if (!operand.description.empty()) line += formatted(": {}", operand.description);
    if (operand.availability != nullptr)
      line += formatted(" (on {})", chips_in_words(*operand.availability));
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> bit_field_lines(const Form& form) {
  std::vector<std::string> lines;
  std::set<std::string_view> seen;
  for (const Operand& operand : form.operands) {
    if (operand.bit_fields.empty() || !seen.insert(operand.bit_fields).second) continue;
    lines.push_back(formatted("{}:", operand.bit_fields));
    for (const auto& [name, first, width, description] : bit_fields(operand).fields) {
      lines.push_back(
          formatted("  {:>2}-{:<2}  {:<15}{}", first, first + width - 1, name, description));
    }
  }
  return lines;
}

std::vector<std::string> llvm_lines(const Form& form) {
  std::vector<std::string> lines;
  for (const Intrinsic& intrinsic : form.intrinsics) {
    const std::string arguments = joined(intrinsic.arguments, ", ", [&](const Argument& argument) {
      return argument.operand < 0 ? std::to_string(argument.constant)
                                  : std::string(form.operands[argument.operand].name);
    });
    lines.push_back(formatted("{}({})", intrinsic.name, arguments));
    lines.push_back("  " + form.signature(intrinsic));
  }
  if (!lines.empty()) return lines;
  lines.emplace_back("has no intrinsic; as inline assembly:");
  for (const Syntax& syntax : form.syntaxes) lines.push_back(llvm_call(form, syntax));
  return lines;
}

std::string describe(const Form* form) {
  std::string text = formatted("{}\n", form->name);
  section(text, "does", {behaviour_in_words(*form)});
  section(text, "family", {formatted("{} ({})", form->family, form->vendor())});
  section(text, "shape", {shape_in_words(*form)});
  section(text, "lanes", {lanes_in_words(*form)});
  section(text, "chips", chip_lines(*form));
  if (form->memory.reads || form->memory.writes)
    section(text, "memory", {memory_in_words(form->memory)});
  std::vector<std::string> syntaxes;
  for (const Syntax& syntax : form->syntaxes) syntaxes.emplace_back(syntax.text);
  section(text, "syntax", syntaxes);
  section(text, "operands", operand_lines(*form));
  section(text, "bits", bit_field_lines(*form));
  section(text, "LLVM", llvm_lines(*form));
  return text;
}

}  // namespace

std::string listing(Forms forms) {
  const std::vector<Instruction> instructions = by_name(forms);
  size_t width = 0;
  for (const Instruction& one : instructions) width = std::max(width, one.first().name.size());
  std::map<uint64_t, std::string> chips;
  return joined(instructions, "", [&](const Instruction& one) {
    const Availability& where = one.availability;
    auto [entry, is_new] = chips.try_emplace(where.chips);
    if (is_new) entry->second = chips_in_words(where);
    std::string line(one.first().name);
    line.append(width + 2 - line.size(), ' ') += entry->second;
    if (where.last != newest_ptx) line += formatted(", up to PTX {}", where.last);
    return line += '\n';
  });
}

std::string description(Forms forms) { return joined(forms, "\n", describe); }

}  // namespace warpmat::generate
