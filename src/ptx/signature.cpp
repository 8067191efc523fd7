#include "ptx/signature.h"

namespace warpmat::ptx {
namespace {

using namespace llvm;

[[noreturn]] void fail_in(const Unit& unit, const Function& function, const std::string& message) {
  fail(unit.where(), "in function '{}': {}", function.getName().str(), message);
}

Slot slot_for(Unit& unit, const Function& owner, Type* type, AttributeSet attributes,
              bool of_kernel) {
  Slot slot{.type = type, .is_signed = attributes.hasAttribute(Attribute::SExt)};
  if (Type* pointee = attributes.getByValType()) {
    slot.type = pointee;
    slot.is_byval = true;
  }
  if (!slot.type->isSized() || slot.type->isScalableTy() || slot.type->isEmptyTy()) {
    fail_in(unit, owner, formatted("PTX cannot pass a value of type {}", name_of(*slot.type)));
  }
  slot.bytes = unit.layout.getTypeAllocSize(slot.type);
  if (slot.bytes >> 31 != 0) fail_in(unit, owner, "a parameter has less than 2 GiB");
  slot.is_array = slot.is_byval || slot.bytes > 8 ||
                  !(type->isIntOrPtrTy() || type->isFloatTy() || type->isDoubleTy());
  if (!slot.is_array) {
    if (!of_kernel) slot.bytes = std::max<uint64_t>(slot.bytes, 4);
    slot.alignment = Align(slot.bytes);
    return slot;
  }
  const Align natural = std::min(unit.layout.getABITypeAlign(slot.type), Align(128));
  slot.alignment = attributes.getStackAlignment().value_or(
      slot.is_byval ? std::max(natural, attributes.getAlignment().valueOrOne()) : natural);
  if (const size_t most = of_kernel ? most_alignment : 128; slot.alignment > most)
    fail_in(unit, owner, formatted("the alignment of a parameter is at most {}", most));
  return slot;
}

std::string kernel_parameter(const Slot& slot, const Argument& argument, std::string_view name) {
  if (slot.is_array) return slot.declaration(name);
  std::string pointer;
  if (slot.type->isPointerTy()) {
    const unsigned space = slot.type->getPointerAddressSpace();
    const std::string_view named =
        one_of(space, 1U, 3U, 4U, 5U) ? qualifier(static_cast<Space>(space)) : "";
    pointer = formatted(" .ptr{}{} .align {}", named.empty() ? "" : " ", named,
                        std::min(argument.getParamAlign().valueOrOne().value(), most_alignment));
  }
  return formatted(".param .{}{}{} {}", slot.type->isFloatingPointTy() ? 'f' : 'u', 8 * slot.bytes,
                   pointer, name);
}

/// The numbers of an attribute such as "nvvm.maxntid"="128,2".
std::vector<unsigned> numbers(const Unit& unit, const Function& kernel, StringRef attribute,
                              size_t most) {
  const StringRef text = kernel.getFnAttribute(attribute).getValueAsString();
  std::vector<unsigned> result;
  for (const std::string_view piece : warpmat::split(text, ',')) {
    if (StringRef(piece).trim().getAsInteger(0, result.emplace_back()) || result.size() > most ||
        (result.back() == 0 && !attribute.contains("cluster"))) {
      fail_in(
          unit, kernel,
          formatted("the attribute \"{}\" takes {}, not \"{}\"", attribute.str(),
                    most == 1 ? "a positive number" : "up to three positive numbers", text.str()));
    }
  }
  return result;
}

std::string kernel_directives(Unit& unit, const Function& kernel) {
  std::string text;
  const auto add = [&](std::string_view directive, const std::vector<unsigned>& values) {
    if (!values.empty()) text += formatted("{} {}\n", directive, fmt::join(values, ", "));
  };
  const auto required = numbers(unit, kernel, "nvvm.reqntid", 3);
  add(".reqntid", required);
  // ptxas refuses both, and the one implies the other.
  if (required.empty()) add(".maxntid", numbers(unit, kernel, "nvvm.maxntid", 3));
  add(".minnctapersm", numbers(unit, kernel, "nvvm.minctasm", 1));
  add(".maxnreg", numbers(unit, kernel, "nvvm.maxnreg", 1));
  if (unit.sm < 90) return text;

  const auto cluster = numbers(unit, kernel, "nvvm.cluster_dim", 3);
  const bool has_size = !cluster.empty() && cluster[0] != 0;
  if (kernel.hasFnAttribute("nvvm.blocksareclusters")) {
    if (required.empty() || !has_size)
      fail_in(unit, kernel, "blocksareclusters needs reqntid and cluster_dim");
    if (const auto why = unit.need(".blocksareclusters", since(Chip::sm_90, ptx_isa(9, 0))))
      fail_in(unit, kernel, *why);
    text += ".blocksareclusters\n";
  } else if (!cluster.empty()) {
    text += ".explicitcluster\n";
  }
  if (has_size) {
    add(".reqnctapercluster", cluster);
  } else {
    add(".maxclusterrank", numbers(unit, kernel, "nvvm.maxclusterrank", 1));
  }
  return text;
}

}  // namespace

std::string Slot::declaration(std::string_view name) const {
  if (!is_array) return formatted(".param .b{} {}", 8 * bytes, name);
  return formatted(".param .align {} .b8 {}[{}]", alignment.value(), name, bytes);
}

Signature signature_of(Unit& unit, const Function& owner, const FunctionType& type,
                       const AttributeList& attributes, bool of_kernel) {
  Signature signature;
  if (!type.getReturnType()->isVoidTy()) {
    signature.result = slot_for(unit, owner, type.getReturnType(), attributes.getRetAttrs(), false);
  }
  for (unsigned i = 0; i < type.getNumParams(); ++i) {
    signature.parameters.push_back(
        slot_for(unit, owner, type.getParamType(i), attributes.getParamAttrs(i), of_kernel));
  }
  if (type.isVarArg()) {
    signature.parameters.push_back(
        slot_for(unit, owner, PointerType::get(type.getContext(), 0), {}, false));
  }
  return signature;
}

Signature signature_of(Unit& unit, const Function& function) {
  return signature_of(unit, function, *function.getFunctionType(), function.getAttributes(),
                      is_kernel(function));
}

std::string parameter_name(Unit& unit, const Function& function, size_t index) {
  return unit.inner_name(formatted("{}_param_{}", unit.name(function), index));
}

std::string heading(Unit& unit, const Function& function, const GlobalValue& name,
                    bool is_definition) {
  const Signature signature = signature_of(unit, function);
  if (is_kernel(function) && (signature.result || function.isVarArg())) {
    fail_in(unit, function, "a kernel returns void, and has a fixed number of parameters");
  }
  std::string text = formatted("{}{} ", linkage_of(name), is_kernel(function) ? ".entry" : ".func");
  if (signature.result)
    text += formatted("({}) ", signature.result->declaration(result_name(unit)));
  text += formatted("{}(", unit.name(name));
  uint64_t bytes = 0;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    const Slot& slot = signature.parameters[i];
    const std::string parameter = parameter_name(unit, function, i);
    text += i > 0 ? ",\n\t" : "\n\t";
    text += is_kernel(function) ? kernel_parameter(slot, *function.getArg(i), parameter)
                                : slot.declaration(parameter);
    bytes = alignTo(bytes, slot.alignment) + slot.bytes;
  }
  text += signature.parameters.empty() ? ")\n" : "\n)\n";
  if (!is_kernel(function)) {
    const bool never_returns = function.doesNotReturn() && !signature.result;
    return never_returns && unit.use(since(Chip::sm_70, ptx_isa(6, 4))) ? text + ".noreturn\n"
                                                                        : text;
  }
  if (bytes > 32764)
    fail_in(unit, function,
            formatted("a kernel takes at most 32764 bytes of parameters, not {}", bytes));
  if (bytes > 4352) {
    if (const auto why = unit.need("a kernel with over 4352 bytes of parameters",
                                   since(Chip::sm_70, ptx_isa(8, 1))))
      fail_in(unit, function, *why);
  }
  return is_definition ? text + kernel_directives(unit, function) : text;
}

std::optional<int> most_registers(const Unit& unit, const Function& kernel) {
  constexpr unsigned fewest = 24, most = 255;
  const auto product = [&](StringRef attribute, size_t count) {
    const std::vector<unsigned> factors = numbers(unit, kernel, attribute, count);
    uint64_t all = factors.empty() ? 0 : 1;
    for (const uint64_t factor : factors) all = SaturatingMultiply(all, factor);
    return all;
  };
  if (const uint64_t given = product("nvvm.maxnreg", 1); given > 0 && given <= most)
    return std::max<unsigned>(given, fewest);
  const uint64_t threads =
      product(kernel.hasFnAttribute("nvvm.reqntid") ? "nvvm.reqntid" : "nvvm.maxntid", 3);
  const uint64_t warps = SaturatingMultiply(divideCeil(threads, 32),
                                            std::max<uint64_t>(product("nvvm.minctasm", 1), 1));
  // ptxas ignores bounds that no multiprocessor meets. Each quarter of one has 512 for a lane.
  if (warps == 0 || warps > (one_of(unit.sm, 90, 100, 103) ? 64U : 48U)) return std::nullopt;
  return std::min<uint64_t>(512 / divideCeil(warps, 4) / 8 * 8, most);
}

std::string_view linkage_of(const GlobalValue& global) {
  if (global.isDeclarationForLinker()) return ".extern ";
  if (global.hasLocalLinkage()) return "";
  return global.hasExternalLinkage() ? ".visible " : ".weak ";
}

}  // namespace warpmat::ptx
