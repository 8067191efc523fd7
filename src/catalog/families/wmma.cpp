// wmma: a warp loads, multiplies and stores fragments whose layout PTX does not specify.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

constexpr Shape m16n16k16{16, 16, 16}, m8n32k16{8, 32, 16}, m32n8k16{32, 8, 16},
    m16n16k8{16, 16, 8};

/// A fragment of matrix 'a', 'b', 'c' or 'd', with the layout of mma.sync standing in for its own.
Operand opaque_fragment(std::string_view name, char matrix, Elem type, Shape shape) {
  Layout layout = matrix == 'a'   ? a_layout(shape.m, shape.k, bits(type))
                  : matrix == 'b' ? b_layout(shape.k, shape.n, bits(type))
                                  : accumulator_layout(shape.m, shape.n);
  // An f16 input fills eight registers in every shape.
  if (type == f16 && one_of(matrix, 'a', 'b'))
    layout.slot.push_back(digit(copy, 16 / layout.slots(), 1));
  layout.specified = false;
  return fragment(name, type, layout);
}

/// What a shape and a type need, in a load, a store or a product alike.
template <class V>
std::vector<Need<V>> needs(Elem V::* type, const std::vector<Need<V>>& further = {}) {
  // clang-format off
  std::vector<Need<V>> all = {
    {since(sm_70, ptx_isa(6, 0))},
    {since(sm_70, ptx_isa(6, 1)), [](auto& v) { return one_of(v.shape, m8n32k16, m32n8k16); }},
    {since(sm_72, ptx_isa(6, 3)), [=](auto& v) { return is_int(v.*type); }},
    {since(sm_75, ptx_isa(6, 3)), [](auto& v) { return one_of(v.shape, m8n8k32, m8n8k128); }},
    {since(sm_80, ptx_isa(7, 0)), [=](auto& v) { return one_of(v.shape, m16n16k8, m8n8k4) || v.*type == bf16; }},
  };
  // clang-format on
  all.insert(all.end(), further.begin(), further.end());
  return all;
}

const std::vector<Shape>& shapes() {
  static const std::vector all{m16n16k16, m8n32k16, m32n8k16, m16n16k8, m8n8k4, m8n8k32, m8n8k128};
  return all;
}

/// The shapes of each type of input, which is `V::a`.
template <class V>
std::vector<Rule<V>> input_rules(const std::vector<Rule<V>>& further) {
  // clang-format off
  std::vector<Rule<V>> all = {
    shapes_for<V>({f16, bf16, s8, u8}, {m16n16k16, m8n32k16, m32n8k16}),
    shapes_for<V>({tf32},              {m16n16k8}),
    shapes_for<V>({f64},               {m8n8k4}),
    shapes_for<V>({s4, u4},            {m8n8k32}),
    shapes_for<V>({b1},                {m8n8k128}),
  };
  // clang-format on
  all.insert(all.end(), further.begin(), further.end());
  return all;
}

struct Transfer {
  char matrix;
  Major major;
  Shape shape;
  Elem a;  ///< the type, whichever the matrix
};

Family<Transfer> transfer(std::string_view verb, const std::vector<char>& matrices) {
  const bool loads = verb == "load";
  const auto registers = [](const Transfer& v) {
    return opaque_fragment("r", v.matrix, v.a, v.shape);
  };
  const auto is_input = [](const Transfer& v) { return one_of(v.matrix, 'a', 'b'); };
  const std::string llvm_stem =
      formatted("llvm.nvvm.wmma.{{shape}}.{}.{{matrix}}.{{layout}}", verb);

  // clang-format off
  return {
    .name = "wmma",
    .spelling = formatted("wmma.{}.{}", verb, "{matrix}.sync.aligned.{layout}.{shape}.{ss}.{type}"),
    .axes = {
      axis("matrix", &Transfer::matrix, matrices),
      axis("type", &Transfer::a, {f16, bf16, tf32, f32, f64, s8, u8, s4, u4, b1, s32}),
      axis("shape", &Transfer::shape, shapes()),
      axis("layout", &Transfer::major, {Major::row, Major::col}),
    },
    .rules = input_rules<Transfer>({
      shapes_for<Transfer>({f32}, {m16n16k16, m8n32k16, m32n8k16, m16n16k8}),
      shapes_for<Transfer>({s32}, {m16n16k16, m8n32k16, m32n8k16, m8n8k32, m8n8k128}),
      {"A and B are not .f32 or .s32",
       [=](auto& v) { return !is_input(v) || !one_of(v.a, f32, s32); }},
      {"C and D are .f16, .f32, .f64 or .s32",
       [=](auto& v) { return is_input(v) || one_of(v.a, f16, f32, f64, s32); }},
      {"below 8 bits, A is .row and B is .col",
       [](auto& v) { return bits(v.a) >= 8 || (v.matrix == 'a') == (v.major == Major::row); }},
    }),
    .needs = needs(&Transfer::a),
    .syntaxes = loads ? std::vector<std::string>{"r, [p]", "r, [p], stride"}
                      : std::vector<std::string>{"[p], r", "[p], r, stride"},
    .operands = [=](auto& v) -> std::vector<Operand> {
      return {written(registers(v), loads ? Access::out : Access::in),
              uniform(address("p", v.a)),
              uniform(value("stride", u32, "elements from one row to the next, or one column if "
                                           ".col; by default they follow without a gap"))};
    },
    .intrinsics = {{llvm_stem + ".{type}", 0}, {llvm_stem + ".stride.{type}", 1}},
    .behaviour = [=](auto& v) -> Behaviour {
      return {.meaning = loads ? Meaning::load_tile : Meaning::store_tile,
              .shape = v.shape,
              .memory = {.reads = loads, .writes = !loads, .spaces = {Space::global, Space::shared},
                         .alignment = std::min(16, 4 * registers(v).registers), .major = v.major}};
    },
  };
  // clang-format on
}

struct Wmma {
  Major a_major, b_major;
  Shape shape;
  Elem d, a, b, c;
  bool satfinite;
  Product product;
  std::optional<Rounding> rounding;
};

Family<Wmma> product() {
  const std::vector inputs{f16, bf16, tf32, f64, s8, u8, s4, u4, b1};
  const std::vector sums{f16, f32, f64, s32};

  // clang-format off
  return {
    .name = "wmma",
    .spelling = [](const Wmma& v) {
      return formatted("wmma.mma.{}.{}.{}", "{bitop}.sync.aligned.{alayout}.{blayout}.{shape}.{rnd}",
                       v.a == f16 && v.b == f16 ? "{dtype}.{ctype}" : "{dtype}.{atype}.{btype}.{ctype}",
                       "{satfinite}");
    },
    .axes = {
      axis("atype", &Wmma::a, inputs),
      axis("btype", &Wmma::b, inputs),
      axis("shape", &Wmma::shape, shapes()),
      axis("dtype", &Wmma::d, sums),
      axis("ctype", &Wmma::c, sums),
      axis("alayout", &Wmma::a_major, {Major::row, Major::col}),
      axis("blayout", &Wmma::b_major, {Major::row, Major::col}),
      flag("satfinite", &Wmma::satfinite),
      bit_op_axis<Wmma>(),
      rounding_axis<Wmma>(),
    },
    .rules = input_rules<Wmma>({
      {"A and B have the same type", [](auto& v) { return v.a == v.b; }},

      sums_for<Wmma>({f16},                {f16, f32}),
      sums_for<Wmma>({bf16, tf32},         {f32}),
      sums_for<Wmma>({f64},                {f64}),
      sums_for<Wmma>({s8, u8, s4, u4, b1}, {s32}),

      {"C has the type of D, except that with .f16 inputs each may be .f16 or .f32",
       [](auto& v) { return v.a == f16 ? one_of(v.c, f16, f32) : v.c == v.d; }},
      {"below 8 bits, the layouts are .row.col",
       [](auto& v) { return bits(v.a) >= 8 || (v.a_major == Major::row && v.b_major == Major::col); }},
      {"only 8- and 4-bit integers take .satfinite, as .f16 did up to PTX 6.4",
       [](auto& v) { return !v.satfinite || is_int(v.a) || v.a == f16; }},
      {".b1, and no other type, takes .xor.popc or .and.popc",
       [](auto& v) { return (v.a == b1) == (v.product != Product::multiply); }},
      {"only .f64 takes a rounding mode",
       [](auto& v) { return !v.rounding || v.a == f64; }},
    }),
    .needs = needs<Wmma>(&Wmma::a, {
      {since(sm_80, ptx_isa(7, 1)), [](auto& v) { return v.product == Product::and_popc; }},
      {until(ptx_isa(6, 4)),        [](auto& v) { return v.satfinite && v.a == f16; }},
    }),
    .syntaxes = {"d, a, b, c"},
    .operands = [](auto& v) -> std::vector<Operand> {
      return {written(opaque_fragment("d", 'd', v.d, v.shape)),
              opaque_fragment("a", 'a', v.a, v.shape),
              opaque_fragment("b", 'b', v.b, v.shape),
              opaque_fragment("c", 'c', v.c, v.shape)};
    },
    .intrinsics = [](const Wmma& v) -> std::vector<IntrinsicSpec> {
      return {{"llvm.nvvm.wmma.{shape}.mma.{bitop}.{alayout}.{blayout}.{rnd}." +
               llvm_types(v.a, v.b) + ".{satfinite}"}};
    },
    .behaviour = [](auto& v) -> Behaviour {
      return {.shape = v.shape,
              .arithmetic = {v.product, v.satfinite, v.rounding.value_or(Rounding::rn)}};
    },
  };
  // clang-format on
}

}  // namespace

void declare_wmma(Families& families) {
  families.add(transfer("load", {'a', 'b', 'c'}));
  families.add(product());
  families.add(transfer("store", {'d'}));
}

}  // namespace warpmat::catalog
