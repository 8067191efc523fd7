// ldmatrix and stmatrix: a warp moves small matrices between shared memory and the layouts of
// mma.sync. Rows and columns here are those in memory, where a row is 16 bytes.
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

constexpr Shape m8n8{8, 8}, m8n16{8, 16}, m16n16{16, 16}, m16n8{16, 8};

struct Move {
  Shape shape;
  int count;
  bool trans;
  Elem a;  ///< the type in memory
};

int rows_in_memory(const Move& v) { return v.shape == m16n16 ? 16 : 8; }

Layout register_layout(const Move& v) {
  const Digit matrices = digit(block, v.count, 1);
  // clang-format off
  if (v.shape == m8n8 && !v.trans) return {.lane = {{col, 4, 2}, {row, 8, 1}}, .slot = {{col, 2, 1}, matrices}};
  if (v.shape == m8n8)             return {.lane = {{row, 4, 2}, {col, 8, 1}}, .slot = {{row, 2, 1}, matrices}};
  if (v.shape == m8n16)            return {.lane = {{col, 4, 4}, {row, 8, 1}}, .slot = {{col, 4, 1}, matrices}, .slot_bits = 8};
  if (v.shape == m16n16)           return {.lane = {{row, 4, 4}, {col, 8, 1}}, .slot = {{row, 4, 1}, {col, 2, 8}, matrices}, .slot_bits = 8};
  return {.lane = {{row, 4, 2}, {col, 8, 1}}, .slot = {{row, 2, 1}, {col, 2, 8}, matrices}};  // m16n8
  // clang-format on
}

Operand row_addresses(const Move& v) {
  const int rows = rows_in_memory(v);
  const Layout layout{.lane = {digit(row, rows, 1), digit(block, v.count, 1),
                               digit(unused, 32 / rows / v.count, 1)}};
  return described(
      address("p", v.a, layout),
      "the start of a row; before sm_80, lanes that give none need a valid address too");
}

Behaviour behaviour(const Move& v, bool loads) {
  return {.meaning = loads ? Meaning::load_rows : Meaning::store_rows,
          .shape = {.m = v.shape.m, .n = v.shape.n, .blocks = v.count},
          .memory = {.reads = loads, .writes = !loads, .spaces = {Space::shared}, .alignment = 16}};
}

Axis<Move> count_axis() {
  return spelled_axis("num", &Move::count, {{1, "x1"}, {2, "x2"}, {4, "x4"}});
}

}  // namespace

void declare_ldmatrix(Families& families) {
  // clang-format off
  families.add<Move>({
    .name = "ldmatrix",
    .spelling = "ldmatrix.sync.aligned.{shape}.{num}.{trans}.{ss}.{type}",
    .axes = {
      axis("shape", &Move::shape, {m8n8, m8n16, m16n16}),
      spelled_axis("type", &Move::a, {{b16, "b16"}, {b8, "b8"},
                                      {b6, "b8x16.b6x16_p32"}, {b4, "b8x16.b4x16_p64"}}),
      count_axis(),
      flag("trans", &Move::trans),
    },
    .rules = {
      shapes_for<Move>({b16},    {m8n8}),
      shapes_for<Move>({b8},     {m16n16}),
      {"the shape for 6- and 4-bit data is .m8n16 or .m16n16",
       [](auto& v) { return !one_of(v.a, b6, b4) || v.shape != m8n8; }},
      {".m16n16 needs .trans",          [](auto& v) { return v.shape != m16n16 || v.trans; }},
      {".m16n16 is .x1 or .x2",         [](auto& v) { return v.shape != m16n16 || v.count < 4; }},
      {".m8n16 does not take .trans",   [](auto& v) { return v.shape != m8n16 || !v.trans; }},
    },
    .needs = {
      {since(sm_75, ptx_isa(6, 5))},
      {datacenter_blackwell | rtx_blackwell, [](auto& v) { return v.shape != m8n8; }},
    },
    .syntaxes = {"r, [p]"},
    .operands = [](auto& v) -> std::vector<Operand> {
      return {written(fragment("r", v.a, register_layout(v))), row_addresses(v)};
    },
    .intrinsics = {{"llvm.nvvm.ldmatrix.sync.aligned.{shape}.{num}.{trans}.{type}"}},
    .behaviour = [](auto& v) { return behaviour(v, /*loads=*/true); },
  });

  families.add<Move>({
    .name = "stmatrix",
    .spelling = "stmatrix.sync.aligned.{shape}.{num}.{trans}.{ss}.{type}",
    .axes = {
      axis("shape", &Move::shape, {m8n8, m16n8}),
      axis("type", &Move::a, {b16, b8}),
      count_axis(),
      flag("trans", &Move::trans),
    },
    .rules = {
      shapes_for<Move>({b16}, {m8n8}),
      shapes_for<Move>({b8},  {m16n8}),
      {".m16n8 needs .trans", [](auto& v) { return v.shape != m16n8 || v.trans; }},
    },
    .needs = {
      {since(sm_90, ptx_isa(7, 8))},
      {datacenter_blackwell | rtx_blackwell, [](auto& v) { return v.shape != m8n8; }},
    },
    .syntaxes = {"[p], r"},
    .operands = [](auto& v) -> std::vector<Operand> {
      return {fragment("r", v.a, register_layout(v)), row_addresses(v)};
    },
    .intrinsics = {{"llvm.nvvm.stmatrix.sync.aligned.{shape}.{num}.{trans}.{type}"}},
    .behaviour = [](auto& v) { return behaviour(v, /*loads=*/false); },
  });
  // clang-format on
}

}  // namespace warpmat::catalog
