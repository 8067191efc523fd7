// The short form of a product, written out as the MLIR that a user would write.
#include <algorithm>

#include "support/error.h"
#include "support/few.h"
#include "warpmat/matmul.h"
#include "warpmat/product.h"

namespace warpmat {
namespace {

struct NumberType {
  std::string_view name, mlir;
  int bits;
  bool is_input = true, is_result = true;

  bool is_integer() const { return mlir.starts_with('i'); }
};

constexpr NumberType f16{"f16", "f16", 16}, f32{"f32", "f32", 32}, f64{"f64", "f64", 64};
constexpr NumberType i32{"i32", "i32", 32, false};
constexpr auto number_types = std::to_array<NumberType>({
    f16,
    {"bf16", "bf16", 16},
    {"e4m3", "f8E4M3FN", 8},
    {"e5m2", "f8E5M2", 8},
    {"e4m3fnuz", "f8E4M3FNUZ", 8},
    {"e5m2fnuz", "f8E5M2FNUZ", 8},
    {"i8", "i8", 8, true, false},
    {"u8", "i8", 8, true, false},
    i32,
    f32,
    f64,
});

NumberType type_named(const std::string& given, bool NumberType::* can_be, std::string_view what) {
  std::string name = lower_case(given);
  if (name == "fp8") name = "e4m3";
  if (one_of(name, "s8", "s32")) name[0] = 'i';
  std::vector<std::string> names;
  for (const NumberType& type : number_types) {
    if (!(type.*can_be)) continue;
    if (type.name == name) return type;
    names.emplace_back(type.name);
  }
  refuse("{} is {}, not '{}'", what, listed(names, "or"), given);
}

std::string size_text(long size, std::string_view name) {
  if (size == Parameter::dynamic) return "?";
  if (size < 0 || size > Product::longest_side) {
    refuse("{} is 0 to {}, not {}", name, Product::longest_side, size);
  }
  return std::to_string(size);
}

/// The body of the op that makes an element of D from a sum.
class Body {
 public:
  explicit Body(NumberType working) : working_(working) {}

  std::string converted(const std::string& value, NumberType from, NumberType to) {
    if (from.mlir == to.mlir) return value;
    const auto* how = from.is_integer()     ? "sitofp"
                      : to.is_integer()     ? "fptosi"
                      : from.bits < to.bits ? "extf"
                                            : "truncf";
    return line(formatted("arith.{} {} : {} to {}", how, value, from.mlir, to.mlir));
  }

  std::string constant(std::string_view value) { return apply("arith.constant", value); }
  std::string add(const std::string& a, const std::string& b) {
    return apply(working_.is_integer() ? "arith.addi" : "arith.addf", a + ", " + b);
  }
  std::string multiply(const std::string& a, const std::string& b) {
    return apply("arith.mulf", a + ", " + b);
  }

  std::string relu(const std::string& x) {
    if (working_.is_integer()) return apply("arith.maxsi", x + ", " + constant("0"));
    return apply("arith.maximumf", x + ", " + constant("0.0"));
  }

  std::string gelu(const std::string& x) {
    const std::string erf = apply("math.erf", multiply(x, constant("0.7071067811865476")));
    const std::string half = multiply(x, constant("0.5"));
    return multiply(half, add(erf, constant("1.0")));
  }

  std::string text;

 private:
  std::string apply(std::string_view op, std::string_view operands) {
    return line(formatted("{} {} : {}", op, operands, working_.mlir));
  }
  std::string line(const std::string& op) {
    text += formatted("    %{} = {}\n", count_, op);
    return formatted("%{}", count_++);
  }

  NumberType working_;
  int count_ = 0;
};

NumberType bias_type(NumberType result) { return result.bits == 8 ? f16 : result; }

std::string body_of(const Matmul& matmul, NumberType sum, NumberType result) {
  const bool needs_floats = matmul.scale || matmul.activation == "gelu" || !result.is_integer();
  const NumberType working = sum.is_integer() && needs_floats ? f32 : sum;
  Body body(working);
  std::string x = body.converted("%sum", sum, working);
  if (matmul.scale) x = body.multiply(x, "%scale");
  if (matmul.bias) x = body.add(x, body.converted("%b", bias_type(result), working));
  if (matmul.accumulate) x = body.add(x, body.converted("%old", result, working));
  if (matmul.activation == "relu") x = body.relu(x);
  if (matmul.activation == "gelu") x = body.gelu(x);
  x = body.converted(x, working, result);
  return formatted("{}    linalg.yield {} : {}\n", body.text, x, result.mlir);
}

std::string text_of(const Matmul& matmul) {
  const NumberType input = type_named(matmul.type, &NumberType::is_input, "the type");
  const NumberType sum = input.is_integer() ? i32 : input.bits == 64 ? f64 : f32;
  const NumberType result =
      !matmul.result_type.empty()
          ? type_named(matmul.result_type, &NumberType::is_result, "the result's type")
      : input.is_integer() ? i32
      : input.bits == 8    ? f16
                           : input;
  if (!one_of(matmul.activation, "", "relu", "gelu")) {
    refuse("the activation is relu or gelu, not '{}'", matmul.activation);
  }

  const bool is_batched = matmul.batch != 1;
  const std::string m = size_text(matmul.m, "m"), n = size_text(matmul.n, "n");
  const std::string k = size_text(matmul.k, "k");
  const std::string batch = is_batched ? size_text(matmul.batch, "the batch") + 'x' : "";
  const auto memref = [&](std::string rows, std::string cols, bool is_turned, NumberType type) {
    if (is_turned) std::swap(rows, cols);
    return formatted("memref<{}{}x{}x{}>", batch, rows, cols, type.mlir);
  };
  const std::string a = memref(m, k, matmul.transpose_a, input);
  const std::string b = memref(k, n, matmul.transpose_b, input);
  const std::string d = memref(m, n, false, result), sums = memref(m, n, false, sum);
  const std::string bias = formatted("memref<{}x{}>", n, bias_type(result).mlir);
  const std::string_view lead = is_batched ? "b, " : "";
  const auto map = [&](std::string_view loops, std::string_view indices) {
    return formatted("affine_map<({0}{1}) -> ({0}{2})>", lead, loops, indices);
  };

  std::string text =
      formatted("func.func @matmul(%A: {}, %B: {}, %D: {}{}{}) {{\n", a, b, d,
                matmul.bias ? ", %bias: " + bias : "",
                matmul.scale ? formatted(", %scale: {}", sum.bits == 64 ? "f64" : "f32") : "");
  std::vector<std::string> sizes;
  for (int i = is_batched ? -1 : 0; i < 2; ++i) {
    if (std::array{matmul.batch, matmul.m, matmul.n}[i + 1] != Parameter::dynamic) continue;
    const int dimension = i + (is_batched ? 1 : 0);
    text +=
        formatted("  %c{0} = arith.constant {0} : index\n  %d{0} = memref.dim %D, %c{0} : {1}\n",
                  dimension, d);
    sizes.push_back(formatted("%d{}", dimension));
  }
  text += formatted("  %sums = memref.alloc({}) : {}\n", fmt::join(sizes, ", "), sums);
  text += formatted("  %zero = arith.constant {} : {}\n", sum.is_integer() ? "0" : "0.0", sum.mlir);
  text += formatted("  linalg.fill ins(%zero : {}) outs(%sums : {})\n", sum.mlir, sums);
  text +=
      formatted("  linalg.{}matmul indexing_maps = [\n      {},\n      {},\n      {}]{}\n",
                is_batched ? "batch_" : "", map("m, n, k", matmul.transpose_a ? "k, m" : "m, k"),
                map("m, n, k", matmul.transpose_b ? "n, k" : "k, n"), map("m, n, k", "m, n"),
                input.name == "u8" ? " {cast = #linalg.type_fn<cast_unsigned>}" : "");
  text += formatted("    ins(%A, %B : {}, {}) outs(%sums : {})\n", a, b, sums);
  text += formatted(
      "  linalg.generic {{\n      indexing_maps = [{0}, {1}{0}],\n"
      "      iterator_types = [{2}\"parallel\", \"parallel\"]}}\n",
      map("m, n", "m, n"), matmul.bias ? formatted("affine_map<({}m, n) -> (n)>, ", lead) : "",
      is_batched ? "\"parallel\", " : "");
  text += formatted(
      "    ins({}) outs(%D : {}) {{\n",
      matmul.bias ? formatted("%sums, %bias : {}, {}", sums, bias) : "%sums : " + sums, d);
  text += formatted("  ^bb0(%sum: {}, {}%old: {}):\n", sum.mlir,
                    matmul.bias ? formatted("%b: {}, ", bias_type(result).mlir) : "", result.mlir);
  return formatted("{}{}  }}\n  memref.dealloc %sums : {}\n  return\n}}\n", text,
                   body_of(matmul, sum, result), sums);
}

}  // namespace

Result<Source> source_of(const Matmul& matmul) {
  return attempt([&] { return Source{"matmul.mlir", text_of(matmul)}; });
}

}  // namespace warpmat
