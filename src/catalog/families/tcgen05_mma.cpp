// tcgen05.mma: one thread starts a product into tensor memory. A descriptor gives its shape and
// types at run time, within the kind that the instruction names.
#include "catalog/descriptors.h"
#include "catalog/families/nvidia.h"
#include "catalog/tensor_memory.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

/// What becomes of the operand that a collector buffer keeps. Numbered as LLVM numbers it.
enum class Keep : uint8_t { discard, lastuse, fill, use };

struct Collector {
  std::optional<Keep> keep;
  int buffer = 0;
};

/// .scale_vec::2X gives the number of factors for a row, and .block32 the length of their runs.
struct ScaleSize {
  int factors = 0, block = 0;
};

struct TensorMma {
  bool ws, sparse, scaled, ashift;
  int cta_group;
  Kind kind;
  ScaleSize scale;
  Collector collector;
};

bool is_scaled(Kind kind) { return kind >= Kind::mxf8f6f4; }
bool is_4_bit(Kind kind) { return one_of(kind, Kind::mxf4, Kind::mxf4nvf4); }
bool can_scale_d(const TensorMma& v) { return !v.ws && one_of(v.kind, Kind::f16, Kind::tf32); }

int input_bits(Kind kind) {
  return kind == Kind::tf32 ? 32 : kind == Kind::f16 ? 16 : is_4_bit(kind) ? 4 : 8;
}

int factors(const TensorMma& v) {
  if (v.scale.factors > 0) return v.scale.factors;
  return v.scale.block == 16 ? 4 : is_4_bit(v.kind) ? 2 : 1;
}

std::vector<Elem> input_types(Kind kind) {
  if (kind == Kind::f16) return {f16, bf16};
  if (kind == Kind::tf32) return {tf32};
  if (kind == Kind::i8) return {s8, u8};
  if (is_4_bit(kind)) return {e2m1};
  return {e4m3, e5m2, e2m3, e3m2, e2m1};
}

std::vector<Elem> sum_types(Kind kind) {
  if (kind == Kind::i8) return {s32};
  if (one_of(kind, Kind::f16, Kind::f8f6f4)) return {f32, f16};
  return {f32};
}

/// Smallest first.
std::vector<Shape> shapes(const TensorMma& v) {
  const auto has_m = [&](int m) {
    if (v.ws) return m <= 128;
    if (v.scaled) return m == 128 * v.cta_group || (m == 128 && !v.sparse);
    return one_of(m / v.cta_group, 64, 128);
  };
  const auto has_n = [&](int n) {
    if (v.ws) return one_of(n, 64, 128) || (n == 256 && !v.sparse);
    const bool is_coarse = v.kind == Kind::i8 && (n > 32 || v.cta_group == 2);
    return n % (8 * v.cta_group * (is_coarse ? 2 : 1)) == 0;
  };
  std::vector<Shape> all;
  for (const int m : {32, 64, 128, 256}) {
    for (int n = 8; n <= 256; n += 8) {
      if (has_m(m) && has_n(n)) all.push_back({m, n, (v.sparse ? 512 : 256) / input_bits(v.kind)});
    }
  }
  return all;
}

Behaviour behaviour(const TensorMma& v) {
  const Shape largest = shapes(v).back();
  return {.meaning = Meaning::tensor_matmul,
          .shape = largest,
          .lanes = 1,
          .arithmetic = {.sparse = v.sparse,
                         .cta_group = v.cta_group,
                         .scale_block = v.scaled ? largest.k / factors(v) : 0},
          .memory = {.reads = true,
                     .writes = true,
                     .asynchronous = true,
                     .spaces = {Space::shared, Space::tensor},
                     .alignment = 16},
          .run_time_shapes = shapes(v)};
}

Operand with_fields(Operand operand, const BitFields& format) {
  operand.bit_fields = format.name;
  return operand;
}

std::vector<Operand> operands(const TensorMma& v) {
  const Behaviour does = behaviour(v);
  const auto [m, n, k, blocks] = does.shape;
  const auto tensor = [&](std::string_view name, const std::vector<Elem>& types) {
    const TensorProduct product{does.shape, does.arithmetic, input_bits(v.kind), v.ws};
    return holding(in_tensor_memory(name, types[0], tensor_layout(name, product)), types);
  };
  const std::vector<Elem> inputs = input_types(v.kind);
  const auto shared = [&](std::string_view name, int rows, int cols) {
    return holding(descriptor(name, inputs[0], rows, cols, tcgen05_descriptor.name), inputs);
  };

  std::vector<Operand> all{written(tensor("d", sum_types(v.kind)), Access::in_out),
                           tensor("a", inputs)};
  if (!v.ashift) all.push_back(shared("a_desc", m, v.sparse ? k / 2 : k));
  all.push_back(shared("b_desc", k, n));
  if (v.sparse) all.push_back(tensor("meta", {b4}));
  all.push_back(with_fields(value("idesc", b32, "the shape and the types"),
                            v.scaled ? tcgen05_scaled_instruction : tcgen05_instruction));
  all.push_back(value("use_d", pred, "whether D is added to the product, or just overwritten"));

  if (v.scaled) {
    const std::vector<Elem> types =
        factors(v) == 4 ? std::vector{ue4m3, ue8m0} : std::vector{ue8m0};
    append(all, {tensor("scale_a", types), tensor("scale_b", types)});
  } else if (v.ws) {
    all.push_back(with_fields(value("zero_columns", b64, "columns of B to read as zeros"),
                              tcgen05_zero_columns));
  } else {
    Operand mask =
        value("idle_lanes", b32, "a bit for each lane of tensor memory that keeps its D");
    mask.registers = mask.ir_type.count = 4 * v.cta_group;
    mask.in_braces = true;
    all.push_back(mask);
  }
  if (can_scale_d(v)) {
    static constexpr Availability sm_100_family = families_of({sm_100f});
    all.push_back(immediate("shift_d", b64, "D is divided by 2 to this power first", below(16)));
    all.back().availability = &sm_100_family;
  }
  return all;
}

/// Which of the optional operands are written.
struct Usage {
  bool a_in_tensor, mask, shift_d;
};

std::vector<Usage> usages(const TensorMma& v) {
  std::vector<Usage> all;
  for (const int options : below(8)) {
    const Usage usage{(options & 1) != 0, (options & 2) != 0, (options & 4) != 0};
    if ((usage.a_in_tensor || !v.ashift) && (!usage.mask || !v.scaled) &&
        (!usage.shift_d || can_scale_d(v))) {
      all.push_back(usage);
    }
  }
  return all;
}

std::string_view when(bool condition, std::string_view text) { return condition ? text : ""; }

std::vector<std::string> syntaxes(const TensorMma& v) {
  std::vector<std::string> all;
  for (const Usage& usage : usages(v)) {
    all.push_back(
        formatted("[d], {}, b_desc{}, idesc{}{}, use_d{}{}", usage.a_in_tensor ? "[a]" : "a_desc",
                  when(v.sparse, ", [meta]"), when(v.scaled, ", [scale_a], [scale_b]"),
                  when(usage.mask && !v.ws, ", idle_lanes"),
                  when(usage.mask && v.ws, ", zero_columns"), when(usage.shift_d, ", shift_d")));
  }
  return all;
}

IntrinsicSpec intrinsic(const TensorMma& v, const Usage& usage) {
  IntrinsicSpec spec{
      .name = formatted("llvm.nvvm.tcgen05.mma.{{ws}}.{{sp}}.{}{}",
                        usage.a_in_tensor ? "tensor" : "shared", when(usage.shift_d, ".scale_d")),
      .arguments = {"d", usage.a_in_tensor ? "a" : "a_desc", "b_desc", "idesc", "use_d"}};
  const auto add = [&](bool condition, const std::string& argument) {
    if (condition) spec.arguments.push_back(argument);
  };
  const auto constant = [](auto number) { return formatted("i32 {}", static_cast<int>(number)); };
  const bool names_group = usage.mask && !v.ws;
  if (v.scaled) {
    spec.name += formatted(".{}.block_scale.{{scale_size}}", name_of(v.kind).substr(6));
  } else if (usage.mask) {
    spec.name += v.ws ? ".zero_col_mask" : formatted(".disable_output_lane.cg{}", v.cta_group);
  }
  spec.name += ".{ashift}";

  add(v.sparse, "meta");
  add(v.scaled, "scale_a");
  add(v.scaled, "scale_b");
  add(usage.shift_d, "shift_d");
  add(usage.mask, v.ws ? "zero_columns" : "idle_lanes");
  constexpr std::array llvm_kinds{Kind::f16, Kind::tf32, Kind::f8f6f4, Kind::i8};
  add(!v.scaled, constant(std::ranges::find(llvm_kinds, v.kind) - llvm_kinds.begin()));
  add(!names_group, constant(v.ws ? v.collector.buffer : v.cta_group));
  add(true, constant(v.collector.keep.value_or(Keep::discard)));
  return spec;
}

std::vector<IntrinsicSpec> intrinsics(const TensorMma& v) {
  std::vector<IntrinsicSpec> all;
  if (v.scale.factors > 0) return all;
  for (const Usage& usage : usages(v)) {
    all.push_back(intrinsic(v, usage));
    all.back().syntax = static_cast<int>(all.size()) - 1;
  }
  return all;
}

Axis<TensorMma> collector_axis(bool ws) {
  std::vector<std::pair<Collector, std::string>> values{{{}, ""}};
  for (const int buffer : below(ws ? 4 : 1)) {
    for (const auto& [keep, text] : {std::pair{Keep::fill, "fill"},
                                     {Keep::use, "use"},
                                     {Keep::lastuse, "lastuse"},
                                     {Keep::discard, "discard"}}) {
      values.emplace_back(
          Collector{keep, buffer},
          formatted("collector::{}::{}", ws ? formatted("b{}", buffer) : "a", text));
    }
  }
  return spelled_axis("collector", &TensorMma::collector, values);
}

Family<TensorMma> products(bool ws) {
  using V = TensorMma;

  // clang-format off
  return {
    .name = "tcgen05",
    .spelling = "tcgen05.mma.{ws}.{sp}.cta_group::{group}.{kind}.{block_scale}.{scale_size}"
                ".{ashift}.{collector}",
    .axes = {
      spelled_axis("ws", &V::ws, {{ws, ws ? "ws" : ""}}),
      flag("sp", &V::sparse),
      axis("group", &V::cta_group, {1, 2}),
      axis("kind", &V::kind, {Kind::f16, Kind::tf32, Kind::f8f6f4, Kind::i8,
                              Kind::mxf8f6f4, Kind::mxf4, Kind::mxf4nvf4}),
      flag("block_scale", &V::scaled),
      spelled_axis("scale_size", &V::scale, {{{}, ""},
                   {{.block = 16}, "block16"}, {{.block = 32}, "block32"},
                   {{1}, "scale_vec::1X"}, {{2}, "scale_vec::2X"}, {{4}, "scale_vec::4X"}}),
      flag("ashift", &V::ashift),
      collector_axis(ws),
    },
    .rules = {
      {"the mx kinds, and no others, take .block_scale",
       [](auto& v) { return v.scaled == is_scaled(v.kind); }},
      {"a scale size goes with .block_scale",
       [](auto& v) { return v.scaled || v.scale.factors + v.scale.block == 0; }},
      {".kind::mxf8f6f4 is .block32 or .scale_vec::1X",
       [](auto& v) { return v.kind != Kind::mxf8f6f4 || factors(v) == 1; }},
      {".kind::mxf4 is .block32 or .scale_vec::2X",
       [](auto& v) { return v.kind != Kind::mxf4 || factors(v) == 2; }},
      {".kind::mxf4nvf4 needs .block16, .block32, .scale_vec::2X or .scale_vec::4X",
       [](auto& v) { return v.kind != Kind::mxf4nvf4 || v.scale.block > 0 || v.scale.factors > 1; }},
      {".ws is for .cta_group::1, without .block_scale",
       [](auto& v) { return !v.ws || (v.cta_group == 1 && !v.scaled); }},
      {".ashift does not go with .ws, .block_scale, .collector::a::fill or .collector::a::use",
       [](auto& v) { return !v.ashift || (!v.ws && !v.scaled && v.collector.keep < Keep::fill); }},
    },
    .needs = {
      {datacenter_blackwell},
      {only({sm_100a, sm_101a, sm_110a}),          [](auto& v) { return v.kind == Kind::i8; }},
      {only({sm_100a, sm_101a, sm_103a, sm_110a}), [](auto& v) { return v.sparse && is_4_bit(v.kind); }},
      {since(sm_100, ptx_isa(8, 7)),               [](auto& v) { return v.kind == Kind::mxf4nvf4; }},
      {since(sm_100, ptx_isa(8, 8)),               [](auto& v) { return v.scale.block > 0; }},
      {only({sm_100a, sm_101a, sm_103a, sm_110a}), [](auto& v) { return v.scale.factors > 0; }},
      // Without a scale size, ptxas reads .scale_vec on sm_100a and .block32 elsewhere.
      {only({sm_100a}) | since(sm_100, ptx_isa(8, 8)), [](auto& v) { return v.scaled && v.scale.factors == 0; }},
    },
    .syntaxes = syntaxes,
    .operands = operands,
    .intrinsics = intrinsics,
    .behaviour = behaviour,
  };
  // clang-format on
}

}  // namespace

void declare_tcgen05_mma(Families& families) {
  families.add(products(/*ws=*/false));
  families.add(products(/*ws=*/true));
}

}  // namespace warpmat::catalog
