#include "generate/json.h"

#include <map>

#include "catalog/descriptors.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

std::string array(const auto& items, auto write) { return "[" + joined(items, ",", write) + "]"; }

constexpr auto number = [](int value) { return std::to_string(value); };

std::string digits_json(const Digits& digits) {
  return array(digits, [](const Digit& digit) {
    return formatted(R"(["{}",{},{}])", word_for(digit.dim), digit.count, digit.step);
  });
}

std::string layout_json(const Layout& layout) {
  if (layout.empty() || !layout.specified) return "null";
  return formatted(
      R"({{"lane":{},"slot":{},"slot_bits":{},"first_bit":{},"value_bits":{},"cols_per_slot":{}}})",
      digits_json(layout.lane), digits_json(layout.slot), layout.slot_bits, layout.first_bit,
      layout.value_bits, layout.cols_per_slot);
}

std::string memory_json(const Memory& memory) {
  if (!memory.reads && !memory.writes) return "null";
  return formatted(R"({{"reads":{},"writes":{},"asynchronous":{},"spaces":{},"alignment":{}}})",
                   memory.reads, memory.writes, memory.asynchronous, array(memory.spaces, literal),
                   memory.alignment);
}

std::string call_json(const Form& form, const Intrinsic& intrinsic) {
  return formatted(R"({{"intrinsic":"{}","signature":"{}","syntax":{},"arguments":{}}})",
                   intrinsic.name, form.signature(intrinsic), intrinsic.syntax,
                   array(intrinsic.arguments, [&](const Argument& argument) {
                     return argument.operand < 0 ? number(argument.constant)
                                                 : literal(form.operands[argument.operand].name);
                   }));
}

/// Most rows share their parts with others, so each part is written once and kept by its address.
class JsonWriter {
 public:
  std::string object(const Instruction& instruction) {
    const Form& first = instruction.first();
    const std::string variants =
        instruction.variants.size() == 1
            ? "[]"
            : array(instruction.variants, [&](const Form* form) {
                return formatted(R"({{"targets":{},{}}})",
                                 array(chips_of(*form->availability), literal),
                                 variant_fields(*form));
              });
    return formatted(
        R"({{"name":"{}","vendor":"{}","family":"{}","meaning":"{}","intrinsics":{},{},{},"variants":{}}})",
        first.name, first.vendor(), first.family, word_for(first.meaning),
        array(instruction.intrinsics(), literal), target_fields(instruction), variant_fields(first),
        variants);
  }

 private:
  const std::string& once(const void* part, auto write) {
    auto [entry, is_new] = written_.try_emplace(part);
    if (is_new) entry->second = write();
    return entry->second;
  }

  std::string target_fields(const Instruction& instruction) {
    const Availability& where = instruction.availability;
    const auto targets = [&] { return R"("targets":)" + array(chips_of(where), literal); };
    if (instruction.first().vendor() == Vendor::amd) {
      return targets() + R"(,"first_ptx":null,"last_ptx":null)";
    }
    return once(instruction.first().availability, [&] {
      const std::string first = joined(chips_of(where), ",", [&](Chip chip) {
        return formatted(R"("{}":"{}")", chip, where.first_ptx(chip));
      });
      return formatted(R"({},"first_ptx":{{{}}},"last_ptx":{})", targets(), first,
                       where.last == newest_ptx ? "null" : literal(where.last));
    });
  }

  std::string variant_fields(const Form& form) {
    const std::string& shapes = once(form.run_time_shapes.data(), [&] {
      return array(form.run_time_shapes,
                   [](Shape s) { return formatted("[{},{},{}]", s.m, s.n, s.k); });
    });
    const auto [m, n, k, blocks] = form.shape;
    return formatted(
        R"("shape":{{"m":{},"n":{},"k":{},"blocks":{}}},"run_time_shapes":{},"lanes":{},)"
        R"("convergent":{},"divergent":{},"sparse":{},"scale_block":{},"memory":{},"syntaxes":{},)"
        R"("calls":{},"operands":{})",
        m, n, k, blocks, shapes, form.lanes, form.is_convergent(), form.is_divergence_source(),
        form.arithmetic.sparse, form.arithmetic.scale_block, memory_json(form.memory),
        once(form.syntaxes.data(),
             [&] {
               return array(form.syntaxes, [](const Syntax& one) { return literal(one.text); });
             }),
        array(form.intrinsics, [&](const Intrinsic& one) { return call_json(form, one); }),
        once(form.operands.data(), [&] { return array(form.operands, operand_json); }));
  }

  std::map<const void*, std::string> written_;
};

}  // namespace

std::string operand_json(const Operand& operand) {
  std::string text = formatted(
      R"({{"name":"{}","kind":"{}","access":"{}","type":"{}","registers":{})", operand.name,
      word_for(operand.kind), word_for(operand.access), operand.type, operand.registers);
  const auto add = [&](std::string_view key, const auto& value) {
    text += formatted(R"(,"{}":{})", key, value);
  };
  if (operand.rows > 0) {
    add("rows", operand.rows);
    add("cols", operand.cols);
    add("blocks", operand.blocks);
    add("layout", layout_json(operand.layout));
  }
  if (operand.in_braces) add("braces", true);
  if (operand.uniform) add("uniform", true);
  if (!operand.legal.empty()) add("legal", array(operand.legal, number));
  if (!operand.run_time_types.empty())
    add("run_time_types", array(operand.run_time_types, literal));
  if (operand.availability != nullptr)
    add("targets", array(chips_of(*operand.availability), literal));
  if (!operand.bit_fields.empty()) {
    add("bit_fields", array(bit_fields(operand).fields, [](const BitField& field) {
          return formatted(R"(["{}",{},{}])", field.name, field.first_bit, field.width);
        }));
  }
  if (!operand.description.empty()) add("description", literal(operand.description));
  return text + "}";
}

std::string json(Forms forms) {
  JsonWriter writer;
  const auto object = [&](const Instruction& instruction) { return writer.object(instruction); };
  return "[\n" + joined(by_name(forms), ",\n", object) + "\n]\n";
}

std::string json_object(Forms forms) { return JsonWriter().object(by_name(forms).front()) + "\n"; }

}  // namespace warpmat::generate
