#include <algorithm>
#include <map>

#include "generate/header.h"
#include "generate/words.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

constexpr std::string_view preamble = R"(
template <class T, int count> using Vector = T __attribute__((ext_vector_type(count)));

// Clang's builtins take every f8f6f4 input at the width of the widest format.
template <int count, class Narrow>
WARPMAT_WRAPPER Vector<int, count> widened(Narrow narrow) {
  Vector<int, count> wide{};
  for (unsigned i = 0; i < __builtin_vectorelements(Narrow); ++i) wide[i] = narrow[i];
  return wide;
}
)";

std::string storage_type(IrType type) {
  const std::map<Elem, std::string_view> names{
      {Elem::f16, "_Float16"}, {Elem::bf16, "__bf16"}, {Elem::f32, "float"}, {Elem::f64, "double"},
      {Elem::b16, "short"},    {Elem::b32, "int"},     {Elem::b64, "long"}};
  const std::string_view scalar = names.at(type.element);
  return type.count == 1 ? std::string(scalar) : formatted("Vector<{}, {}>", scalar, type.count);
}

bool has_two_wave_sizes(Generation generation) {
  return one_of(generation, Generation::rdna3, Generation::rdna4);
}

/// Clang names a builtin after its intrinsic, and splits the overloaded ones of RDNA by wave size.
std::string builtin(const Form& form, const Intrinsic& intrinsic, Generation generation) {
  std::string name =
      formatted("__builtin_{}", fmt::join(split(intrinsic.name.substr(sizeof "llvm"), '.'), "_"));
  if (has_two_wave_sizes(generation)) name += formatted("_w{}", form.lanes);
  if (generation == Generation::rdna4 && !form.arithmetic.sparse) name += "_gfx12";
  return name;
}

std::string argument_text(const Form& form, const Operand& operand, Generation generation) {
  if (operand.kind != OperandKind::fragment) return std::string(operand.name);
  if (form.name.ends_with("f8f6f4") && one_of(operand.name, "a", "b")) {
    return formatted("widened<{}>({}.reg)", generation == Generation::cdna4 ? 8 : 16, operand.name);
  }
  return formatted("{}.reg", operand.name);
}

/// Two kinds of Clang 22's builtins for gfx1250 cannot serve: some cut 64 bits of metadata down to
/// 32, and the integer ones take no template parameter for `clamp`.
bool needs_direct_call(const Form& form, Generation generation) {
  const Operand* meta = form.find("meta");
  return generation == Generation::gfx125x &&
         (is_int(form.find("a")->type) || (meta != nullptr && meta->registers == 2));
}

/// Declares the intrinsic under its own name.
std::string direct_declaration(const Form& form, const Intrinsic& intrinsic) {
  const auto suffix = [&](std::string_view name) {
    const IrType type = form.find(name)->ir_type;
    return formatted(".v{}{}{}", type.count, is_float(type.element) ? 'f' : 'i',
                     bits(type.element));
  };
  const std::string parameters = joined(intrinsic.arguments, ", ", [&](const Argument& argument) {
    const Operand& operand = form.operands[argument.operand];
    return operand.type == Elem::b1 ? "bool" : storage_type(operand.ir_type);
  });
  return formatted("__attribute__((device)) {} llvm_{}({})\n        __asm(\"{}{}{}{}\");\n    ",
                   storage_type(form.find("d")->ir_type), form.name, parameters, intrinsic.name,
                   suffix("d"), suffix("a"), form.arithmetic.sparse ? suffix("b") + ".i64" : "");
}

std::string wrapper(const Form& form, const Intrinsic& intrinsic, Generation generation) {
  std::vector<const Operand*> operands;
  std::vector<std::string> parameters{"D& d"}, arguments;
  for (const Argument& argument : intrinsic.arguments) {
    if (argument.operand < 0) {
      if (generation != Generation::rdna4) arguments.push_back(std::to_string(argument.constant));
      continue;
    }
    const Operand& operand = *operands.emplace_back(&form.operands[argument.operand]);
    arguments.push_back(argument_text(form, operand, generation));
    if (operand.kind == OperandKind::fragment && operand.name != "d") {
      parameters.push_back(formatted("const {}& {}", HeaderWriter::alias(operand), operand.name));
    }
  }
  const bool is_direct = needs_direct_call(form, generation);
  return HeaderWriter::function(
      intrinsic.name.ends_with(".tied") ? "run_tied" : "run", operands, parameters,
      formatted("{}d.reg = {}({});", is_direct ? direct_declaration(form, intrinsic) : "",
                is_direct ? formatted("llvm_{}", form.name) : builtin(form, intrinsic, generation),
                fmt::join(arguments, ", ")));
}

}  // namespace

std::string hip_header(Forms forms) {
  HeaderWriter header("hip");
  std::map<std::string, std::string> namespaces;  // a mnemonic means something else in each
  for (const Form* form : forms) {
    if (form->vendor() != Vendor::amd) continue;
    std::string aliases;
    for (const Operand& operand : form->operands) {
      if (operand.kind != OperandKind::fragment) continue;
      aliases += formatted("  using {} = {};\n", HeaderWriter::alias(operand),
                           header.fragment_type(operand, storage_type(operand.ir_type) + " reg"));
    }
    std::vector<Generation> generations;
    for (const Chip chip : chips_of(*form->availability))
      generations.push_back(info(chip).generation);
    generations.erase(std::unique(generations.begin(), generations.end()), generations.end());
    for (const Generation generation : generations) {
      const std::string wrappers = joined(form->intrinsics, "", [&](const Intrinsic& intrinsic) {
        return wrapper(*form, intrinsic, generation);
      });
      namespaces[formatted("{}{}", generation,
                           has_two_wave_sizes(generation) ? formatted("_w{}", form->lanes) : "")] +=
          HeaderWriter::instruction(*form, aliases + wrappers);
    }
  }
  return header.finish(preamble, joined(namespaces, "", [](const auto& entry) {
                         return formatted("\nnamespace {0} {{\n{1}\n}}  // namespace {0}\n",
                                          entry.first, entry.second);
                       }));
}

}  // namespace warpmat::generate
