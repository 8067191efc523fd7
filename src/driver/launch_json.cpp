#include <llvm/Support/JSON.h>

#include "support/text.h"
#include "warpmat/compile.h"

namespace warpmat {
namespace {

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

Value text(const std::string& bytes) { return llvm::json::fixUTF8(bytes); }

Array array_of(const auto& items, const auto& describe) {
  Array all;
  for (const auto& item : items) all.push_back(describe(item));
  return all;
}

Value number_or_null(long number) { return number == Parameter::dynamic ? Value(nullptr) : number; }

Value describe_parameter(const Parameter& parameter) {
  if (parameter.kind == Parameter::Kind::pointer) return Object{{"kind", "pointer"}};
  if (parameter.kind == Parameter::Kind::scalar)
    return Object{{"kind", "scalar"}, {"type", text(parameter.type)}};
  return Object{{"kind", "memref"},
                {"type", text(parameter.type)},
                {"shape", array_of(parameter.shape, number_or_null)},
                {"strides", array_of(parameter.strides, number_or_null)},
                {"offset", number_or_null(parameter.offset)},
                {"element_shape", Array(parameter.element_shape)}};
}

Object describe_kernel(const Kernel& kernel) {
  return Object{{"name", text(kernel.name)},
                {"parameters", array_of(kernel.parameters, describe_parameter)}};
}

class ProductWriter {
 public:
  explicit ProductWriter(const Product& product) : product_(product) {}

  Value write() const {
    Array arguments;
    for (int i = 0; i < std::ssize(product_.arguments); ++i) arguments.push_back(argument(i));
    Object all = describe_kernel(product_.function);
    all["arguments"] = std::move(arguments);
    all["batch"] = quantity(product_.batch);
    all["m"] = quantity(product_.m);
    all["n"] = quantity(product_.n);
    all["k"] = quantity(product_.k);
    all["variants"] = array_of(product_.variants, [&](const Variant& one) { return variant(one); });
    all["candidates"] = Array(product_.candidates);
    return all;
  }

 private:
  using Kind = KernelArgument::Kind;

  static std::string word_for(Kind kind) {
    return std::array{
        "scalar", "allocation", "pointer", "offset", "size", "stride"}[static_cast<int>(kind)];
  }

  /// "size0_1" for dimension 1 of parameter 0.
  std::string name(int index) const {
    const auto& [kind, parameter, dimension, equals] = product_.arguments[index];
    const bool has_dimension = kind == Kind::size || kind == Kind::stride;
    return formatted("{}{}{}", word_for(kind), parameter,
                     has_dimension ? formatted("_{}", dimension) : "");
  }

  Value quantity(Quantity number) const {
    return number.is_known() ? Value(number.value) : name(number.argument);
  }
  Array quantities(const std::vector<Quantity>& numbers) const {
    return array_of(numbers, [&](Quantity one) { return quantity(one); });
  }

  Value argument(int index) const {
    const KernelArgument& one = product_.arguments[index];
    Object fields{
        {"name", name(index)}, {"kind", word_for(one.kind)}, {"parameter", one.parameter}};
    if (one.kind == Kind::size || one.kind == Kind::stride) fields["dimension"] = one.dimension;
    if (one.equals.argument != index) fields["equals"] = quantity(one.equals);
    return fields;
  }

  Value variant(const Variant& one) const {
    const auto condition = [&](const Condition& rule) {
      return Object{{"argument", name(rule.argument)},
                    {"least", rule.least},
                    {"most", rule.most},
                    {"multiple_of", rule.multiple_of}};
    };
    return Object{{"schedule", one.schedule},
                  {"reason", one.reason},
                  {"conditions", array_of(one.conditions, condition)},
                  {"workspace_bytes", one.workspace_bytes},
                  {"launches",
                   array_of(one.launches, [&](const KernelLaunch& each) { return launch(each); })}};
  }

  Value launch(const KernelLaunch& one) const {
    const auto tensor_map = [&](const TensorMapArgument& map) {
      return Object{{"pointer", name(map.pointer)},
                    {"offset", quantity(map.offset)},
                    {"element_bytes", map.element_bytes},
                    {"sizes", quantities(map.sizes)},
                    {"strides", quantities(map.strides)},
                    {"box", Array(map.box)},
                    {"swizzle", map.swizzle}};
    };
    return Object{{"kernel", one.kernel},
                  {"blocks", product_.known_blocks(one)},
                  {"threads", one.threads},
                  {"cluster", one.cluster},
                  {"shared_bytes", one.shared_bytes},
                  {"rows", one.rows},
                  {"cols", one.cols},
                  {"splits", one.splits},
                  {"most_blocks", one.most_blocks},
                  {"tensor_maps", array_of(one.tensor_maps, tensor_map)}};
  }

  const Product& product_;
};

}  // namespace

std::string launch_json(const Compiled& compiled) {
  const auto describe_product = [](const Product& product) {
    return ProductWriter(product).write();
  };
  const Value all = Object{{"version", 1},
                           {"kernels", array_of(compiled.kernels, describe_kernel)},
                           {"products", array_of(compiled.products, describe_product)}};
  return llvm::formatv("{0:2}\n", all).str();
}

}  // namespace warpmat
