#include "generate/json.h"

#include <map>
#include <typeindex>
#include <unordered_map>

#include "catalog/descriptors.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

std::string array(const auto& items, auto write) { return "[" + joined(items, ",", write) + "]"; }

/// A string that has nothing to escape.
constexpr auto plain = [](const auto& word) { return formatted("\"{}\"", word); };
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
                   memory.reads, memory.writes, memory.asynchronous, array(memory.spaces, plain),
                   memory.alignment);
}

std::string call_json(const Form& form, const Intrinsic& intrinsic) {
  return formatted(R"({{"intrinsic":"{}","signature":"{}","syntax":{},"arguments":{}}})",
                   intrinsic.name, form.signature(intrinsic), intrinsic.syntax,
                   array(intrinsic.arguments, [&](const Argument& argument) {
                     return argument.operand < 0 ? number(argument.constant)
                                                 : plain(form.operands[argument.operand].name);
                   }));
}

/// Most rows share their parts with others, so each part is written once and then copied.
class JsonWriter {
 public:
  void add_object(std::string& text, const Instruction& instruction) {
    const Form& first = instruction.first();
    text +=
        formatted(R"({{"name":"{}","vendor":"{}","family":"{}","meaning":"{}","intrinsics":{},)",
                  first.name, first.vendor(), first.family, word_for(first.meaning),
                  array(instruction.intrinsics(), plain));
    text += target_fields(instruction);
    add_variant_fields(text, first);
    text += R"(,"variants":[)";
    for (size_t i = 0; instruction.variants.size() > 1 && i < instruction.variants.size(); ++i) {
      const Form& form = *instruction.variants[i];
      text += formatted(R"({}{{"targets":{})", i > 0 ? "," : "",
                        array(chips_of(*form.availability), plain));
      add_variant_fields(text, form);
      text += '}';
    }
    text += "]}";
  }

 private:
  /// `part` is constant data, so equal bytes of one type mean an equal text.
  template <class Part>
  const std::string& once(const Part& part, auto write) {
    auto [entry, is_new] =
        written_[typeid(Part)].try_emplace({reinterpret_cast<const char*>(&part), sizeof part});
    if (is_new) entry->second = write();
    return entry->second;
  }

  std::string target_fields(const Instruction& instruction) {
    const Availability& where = instruction.availability;
    const auto targets = [&] { return R"("targets":)" + array(chips_of(where), plain); };
    if (instruction.first().vendor() == Vendor::amd) {
      return targets() + R"(,"first_ptx":null,"last_ptx":null)";
    }
    return once(*instruction.first().availability, [&] {
      const std::string first = joined(chips_of(where), ",", [&](Chip chip) {
        return formatted(R"("{}":"{}")", chip, where.first_ptx(chip));
      });
      return formatted(R"({},"first_ptx":{{{}}},"last_ptx":{})", targets(), first,
                       where.last == newest_ptx ? "null" : plain(where.last));
    });
  }

  void add_variant_fields(std::string& text, const Form& form) {
    const auto [m, n, k, blocks] = form.shape;
    text += formatted(R"(,"shape":{{"m":{},"n":{},"k":{},"blocks":{}}},"run_time_shapes":)", m, n,
                      k, blocks);
    text += once(form.run_time_shapes, [&] {
      return array(form.run_time_shapes,
                   [](Shape s) { return formatted("[{},{},{}]", s.m, s.n, s.k); });
    });
    text += formatted(
        R"(,"lanes":{},"convergent":{},"divergent":{},"sparse":{},"scale_block":{},"memory":)",
        form.lanes, form.is_convergent(), form.is_divergence_source(), form.arithmetic.sparse,
        form.arithmetic.scale_block);
    text += once(form.memory, [&] { return memory_json(form.memory); });
    text += R"(,"syntaxes":)";
    text += once(form.syntaxes, [&] {
      return array(form.syntaxes, [](const Syntax& one) { return plain(one.text); });
    });
    text += R"(,"calls":)";
    text += array(form.intrinsics, [&](const Intrinsic& one) { return call_json(form, one); });
    text += R"(,"operands":[)";
    for (const Operand& operand : form.operands) {
      (text += once(operand, [&] { return operand_json(operand); })) += ',';
    }
    text.back() = ']';
  }

  std::map<std::type_index, std::unordered_map<std::string_view, std::string>> written_;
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
  if (!operand.run_time_types.empty()) add("run_time_types", array(operand.run_time_types, plain));
  if (operand.availability != nullptr)
    add("targets", array(chips_of(*operand.availability), plain));
  if (!operand.bit_fields.empty()) {
    add("bit_fields", array(bit_fields(operand).fields, [](const BitField& field) {
          return formatted(R"(["{}",{},{}])", field.name, field.first_bit, field.width);
        }));
  }
  if (!operand.description.empty()) add("description", literal(operand.description));
  return text + "}";
}

std::string json(Forms forms) {
  constexpr size_t usual_bytes = 3000;
  std::string text = "[";
  text.reserve(forms.size() * usual_bytes);
  JsonWriter writer;
  for (const Instruction& instruction : by_name(forms)) {
    text += text.size() == 1 ? "\n" : ",\n";
    writer.add_object(text, instruction);
  }
  text += "\n]\n";
  return text;
}

std::string json_object(Forms forms) {
  std::string text;
  JsonWriter().add_object(text, by_name(forms).front());
  return text + "\n";
}

}  // namespace warpmat::generate
