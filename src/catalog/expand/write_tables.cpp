#include "catalog/expand/write_tables.h"

#include <algorithm>
#include <map>

#include "catalog/names.h"
#include "catalog/rows.h"

namespace warpmat::catalog {
namespace {

/// Writes values as C++ initialisers. What rows share is defined once, as a named constant.
class TableWriter {
 public:
  std::string finish(std::span<const Row> rows) {
    std::vector<rows::IndexEntry> by_name, by_intrinsic;
    std::vector<rows::Origin> origins;
    for (uint32_t index = 0; const Row& row : rows) {
      by_name.push_back({hash_of(canonical_name(row.spelling.name)), index});
      for (const Row::Call& call : row.intrinsics)
        by_intrinsic.push_back({hash_of(call.name), index});
      rows::Origin& origin = origins.emplace_back(rows::Origin{uint8_t(row.family_index)});
      for (const size_t value : row.choice) origin.choice.push_back(value);
      ++index;
    }
    const std::string tables =
        table("Form", "forms", rows) + table("Origin", "origins", origins) +
        table("IndexEntry", "by_canonical_name", sorted(std::move(by_name))) +
        table("IndexEntry", "by_intrinsic", sorted(std::move(by_intrinsic)));
    return formatted(
        "#include \"catalog/rows.h\"\n\nnamespace warpmat::catalog::rows {{\n"
        "using namespace std::string_view_literals;\n{}{}}}\n",
        constants_, tables);
  }

 private:
  static std::vector<rows::IndexEntry> sorted(std::vector<rows::IndexEntry> index) {
    std::ranges::sort(index);
    index.erase(std::unique(index.begin(), index.end()), index.end());
    return index;
  }

  std::string table(std::string_view type, std::string_view name, const auto& items) {
    return formatted("constinit const std::span<const {}> {} = {};\n", type, name,
                     array(type, items));
  }

  std::string constant(std::string_view type, std::string_view suffix, const std::string& value) {
    const auto [entry, is_new] =
        names_.try_emplace(formatted("{}{}", type, value), formatted("k{}", names_.size()));
    if (is_new)
      constants_ += formatted("constexpr {} {}{} = {};\n", type, entry->second, suffix, value);
    return entry->second;
  }

  std::string list(const auto& items) {
    std::string text = "{";
    for (const auto& item : items) text += write(item) + ",";
    return text + "}";
  }

  std::string array(std::string_view type, const auto& items) {
    return items.empty() ? "{}" : constant(type, "[]", list(items));
  }

  /// The initialiser of a struct, from all of its fields in order.
  std::string fields(const auto&... values) {
    return list(std::vector<Code>{Code{write(values)}...});
  }

  struct Code {
    std::string text;
  };
  static std::string write(const Code& code) { return code.text; }
  static std::string write(std::string_view text) { return formatted("R\"_({})_\"sv", text); }
  template <std::integral T>
  static std::string write(T number) {
    return formatted("{}{}", +number, std::is_same_v<T, uint64_t> ? "u" : "");
  }
  static std::string write(Elem value) { return formatted("Elem::{}", value); }
  static std::string enumerator(std::string_view type, auto value) {
    return formatted("{}{{{}}}", type, static_cast<int>(value));
  }
  static std::string write(Space value) { return enumerator("Space", value); }
  template <class T, size_t capacity>
  std::string write(const Few<T, capacity>& items) {
    return list(items);
  }

  std::string write(PtxVersion x) { return fields(x.tenths); }
  std::string write(const rows::IndexEntry& x) { return fields(x.hash, x.form); }
  std::string write(const rows::Origin& x) {
    return fields(x.family, Code{constant("decltype(Origin::choice)", "", list(x.choice))});
  }
  std::string write(const Shape& x) { return fields(x.m, x.n, x.k, x.blocks); }
  std::string write(const IrType& x) { return fields(x.element, x.count); }
  std::string write(const Argument& x) { return fields(x.operand, x.constant, x.constant_type); }
  std::string write(const Digit& x) {
    return fields(Code{enumerator("Dim", x.dim)}, x.count, x.step);
  }

  std::string write(const Layout& x) {
    return constant("Layout", "",
                    fields(x.lane, x.slot, x.slot_bits, x.first_bit, x.value_bits, x.cols_per_slot,
                           x.specified));
  }

  std::string write(const Operand& x) {
    return constant(
        "Operand", "",
        fields(x.name, Code{enumerator("OperandKind", x.kind)},
               Code{enumerator("Access", x.access)}, x.type, x.rows, x.cols, x.blocks, x.layout,
               x.registers, x.ir_type, x.ir_values, x.uniform, Code{array("int", x.legal)},
               x.description, Code{array("Elem", x.run_time_types)}, x.bit_fields, x.in_braces,
               Code{x.availability != nullptr ? write(*x.availability) : "nullptr"}));
  }

  std::string write(const Arithmetic& x) {
    return fields(Code{enumerator("Product", x.product)}, x.satfinite,
                  Code{enumerator("Rounding", x.rounding)}, x.sparse, x.cta_group, x.scale_block);
  }

  std::string write(const Memory& x) {
    return constant("Memory", "",
                    fields(x.reads, x.writes, x.asynchronous, x.spaces, x.alignment,
                           Code{enumerator("Major", x.major)}));
  }

  std::string write(const Availability& x) {
    return "&" +
           constant("Availability", "", fields(x.chips, Code{"{" + list(x.first) + "}"}, x.last));
  }

  std::string write(const Row::Call& x) {
    return fields(std::string_view(x.name), x.syntax, Code{array("Argument", x.arguments)});
  }

  std::string write(const Row& row) {
    const auto& [behaviour, availability, operands, syntax_texts] = row.details;
    std::vector<Code> syntaxes;
    syntaxes.reserve(syntax_texts.size());
    for (size_t i = 0; i < syntax_texts.size(); ++i) {
      syntaxes.push_back({fields(std::string_view(syntax_texts[i]),
                                 Code{array("uint8_t", row.syntax_operands[i])})});
    }
    return "\n" + fields(std::string_view(row.spelling.name), row.family,
                         Code{enumerator("Meaning", behaviour.meaning)}, behaviour.shape,
                         behaviour.lanes, behaviour.arithmetic, behaviour.memory,
                         Code{array("Operand", operands)}, Code{array("Syntax", syntaxes)},
                         Code{array("Intrinsic", row.intrinsics)}, availability,
                         Code{array("Shape", behaviour.run_time_shapes)}, row.spelling.space_at);
  }

  std::map<std::string, std::string> names_;
  std::string constants_;
};

}  // namespace

std::string write_tables(std::span<const Row> rows) { return TableWriter().finish(rows); }

}  // namespace warpmat::catalog
