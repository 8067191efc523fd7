// tcgen05.ld, .st, .cp and .shift: data moves to, from and within tensor memory. The rows of the
// fragments here are its lanes, and their columns its 32-bit columns.
#include "catalog/descriptors.h"
#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

/// "16x64b": that many lanes of that many bits.
struct Piece {
  int lanes, bits;

  bool operator==(const Piece&) const = default;
};

constexpr Piece two_halves{16, 32};

std::string name_of(Piece piece) {
  return formatted("{}x{}b{}", piece.lanes, piece.bits, piece == two_halves ? "x2" : "");
}

struct Transfer {
  Piece piece;
  int count;
  bool packs;
  // Of tcgen05.ld.red alone.
  bool reduces, is_max, absolute, keeps_nan;
  Elem type = b32;
};

Layout register_layout(const Transfer& v) {
  // clang-format off
  Layout layout =
      v.piece.lanes == 32 ? Layout{.lane = {{row, 32}}}
    : v.piece.bits == 32  ? Layout{.lane = {{row, 16}, {block, 2}}}
    : v.piece.bits == 64  ? Layout{.lane = {{row, 2, 8}, {col, 2}, {row, 8}}}
    : v.piece.bits == 128 ? Layout{.lane = {{col, 4}, {row, 8}},    .slot = {{row, 2, 8}}}
                          : Layout{.lane = {{col, 4, 2}, {row, 8}}, .slot = {{col, 2}, {row, 2, 8}}};
  // clang-format on
  layout.slot.push_back(digit(col, v.count, v.piece.bits / 32));
  if (!v.packs) return layout;

  // A register holds the low halves of two columns.
  const Layout pairs = in_groups(layout, 2);
  layout = {.lane = pairs.lane, .slot = {{col, 2}}};
  for (const Digit& one : pairs.slot) layout.slot.push_back(one);
  return layout;
}

int registers(const Transfer& v) {
  return v.count * std::max(1, v.piece.lanes * v.piece.bits / 1024);
}

std::vector<Operand> transfer_operands(const Transfer& v, Access access) {
  Operand r = fragment("r", v.packs ? b16 : v.type, register_layout(v), {v.type, registers(v)});
  r.in_braces = true;
  std::vector<Operand> all{written(r, access), in_tensor_memory("p", r.type, {})};
  if (v.piece == two_halves) {
    all.push_back(immediate("split", b64, "the columns from block 0 to block 1", {}));
  }
  if (v.reduces) {
    all.push_back(written(value("extreme", v.type, "the least or greatest of the lane's values")));
  }
  return all;
}

Family<Transfer> transfer(bool loads) {
  using V = Transfer;
  const auto split = [](const V& v) { return v.piece == two_halves ? ", split" : ""; };

  // clang-format off
  return {
    .name = "tcgen05",
    .spelling = formatted("tcgen05.{}.sync.aligned.{}", loads ? "ld" : "st", "{shape}.x{num}.{pack}.b32"),
    .axes = {
      axis("shape", &V::piece, {{32, 32}, two_halves, {16, 64}, {16, 128}, {16, 256}}),
      axis("num", &V::count, {1, 2, 4, 8, 16, 32, 64, 128}),
      spelled_axis("pack", &V::packs, {{false, ""}, {true, loads ? "pack::16b" : "unpack::16b"}}),
    },
    .rules = {{"a lane moves at most 128 registers", [](auto& v) { return registers(v) <= 128; }}},
    .needs = {{datacenter_blackwell}},
    .syntaxes = [=](const V& v) -> std::vector<std::string> {
      if (!loads) return {formatted("[p]{}, r", split(v))};
      return {formatted("r{}, [p]{}", v.reduces ? ", extreme" : "", split(v))};
    },
    .operands = [=](auto& v) { return transfer_operands(v, loads ? Access::out : Access::in); },
    .intrinsics = [=](const V& v) -> std::vector<IntrinsicSpec> {
      IntrinsicSpec spec{formatted("llvm.nvvm.tcgen05.{}.{}", loads ? "ld" : "st", "{shape}.x{num}"), 0, {"p"}};
      if (v.piece == two_halves) spec.arguments.emplace_back("split");
      if (!loads) spec.arguments.emplace_back("r");
      spec.arguments.emplace_back(v.packs ? "i1 1" : "i1 0");
      return {spec};
    },
    .behaviour = [=](auto& v) -> Behaviour {
      const Operand r = transfer_operands(v, Access::in)[0];
      return {.meaning = loads ? Meaning::tensor_load : Meaning::tensor_store,
              .shape = {.m = r.rows, .n = r.cols, .blocks = r.blocks},
              .memory = {.reads = loads, .writes = !loads, .asynchronous = true,
                         .spaces = {Space::tensor}, .alignment = 4}};
    },
  };
  // clang-format on
}

Family<Transfer> reducing_load() {
  using V = Transfer;
  Family<V> family = transfer(/*loads=*/true);
  // clang-format off
  family.spelling = "tcgen05.ld.{red}.sync.aligned.{shape}.x{num}.{op}.{abs}.{NaN}.{type}";
  family.axes = {
    spelled_axis("red", &V::reduces, {{true, "red"}}),
    family.axes[0],
    family.axes[1],
    spelled_axis("op", &V::is_max, {{false, "min"}, {true, "max"}}),
    flag("abs", &V::absolute),
    flag("NaN", &V::keeps_nan),
    axis("type", &V::type, {f32, u32, s32}),
  };
  family.rules = {
    {"the shape is .32x32b or .16x32bx2", [](auto& v) { return v.piece.bits == 32; }},
    {"a reduction needs at least .x2",    [](auto& v) { return v.count > 1; }},
    {"only .f32 takes .abs and .NaN",     [](auto& v) { return v.type == f32 || !(v.absolute || v.keeps_nan); }},
  };
  family.needs = {{only({sm_101a, sm_101f, sm_103a, sm_103f, sm_110a, sm_110f}, ptx_isa(8, 8))}};
  family.intrinsics = std::vector<IntrinsicSpec>{};
  // clang-format on
  return family;
}

enum class Multicast : uint8_t { none, pairs_02_13, pairs_01_23, all_four };

struct Copy {
  int cta_group;
  Piece piece;
  Multicast multicast;
  Elem type;  ///< in shared memory; each element takes a byte in tensor memory
};

Layout copy_layout(const Copy& v) {
  // clang-format off
  const Digits lanes =
      v.multicast == Multicast::all_four    ? Digits{{row, 32}, {copy, 4}}
    : v.multicast == Multicast::pairs_02_13 ? Digits{{row, 64}, {copy, 2}}
    : v.multicast == Multicast::pairs_01_23 ? Digits{{row, 32}, {copy, 2}, {row, 2, 32}}
    : v.piece.lanes == 4                    ? Digits{{unused, 32}, {row, 4}}
                                            : Digits{{row, 128}};
  // clang-format on
  return {
      .lane = lanes, .slot = {digit(col, v.piece.bits / 8, 1)}, .slot_bits = 8, .value_bits = 8};
}

Family<Copy> copies() {
  using enum Multicast;
  // clang-format off
  return {
    .name = "tcgen05",
    .spelling = "tcgen05.cp.cta_group::{group}.{shape}.{multicast}.{format}",
    .axes = {
      axis("group", &Copy::cta_group, {1, 2}),
      axis("shape", &Copy::piece, {{128, 256}, {128, 128}, {64, 128}, {32, 128}, {4, 256}}),
      spelled_axis("multicast", &Copy::multicast, {{none, ""}, {pairs_02_13, "warpx2::02_13"},
                                                   {pairs_01_23, "warpx2::01_23"}, {all_four, "warpx4"}}),
      spelled_axis("format", &Copy::type, {{b8, ""}, {b6, "b8x16.b6x16_p32"}, {b4, "b8x16.b4x16_p64"}}),
    },
    .rules = {
      {".64x128b, and no other shape, takes .warpx2::02_13 or .warpx2::01_23",
       [](auto& v) { return (v.piece.lanes == 64) == one_of(v.multicast, pairs_02_13, pairs_01_23); }},
      {".32x128b, and no other shape, takes .warpx4",
       [](auto& v) { return (v.piece.lanes == 32) == (v.multicast == all_four); }},
    },
    .needs = {{datacenter_blackwell}},
    .syntaxes = {"[d], a_desc"},
    .operands = [](auto& v) -> std::vector<Operand> {
      return {written(in_tensor_memory("d", b8, copy_layout(v)), Access::in_out),
              descriptor("a_desc", v.type, v.piece.lanes, v.piece.bits / 8, tcgen05_descriptor.name)};
    },
    .intrinsics = [](const Copy& v) -> std::vector<IntrinsicSpec> {
      constexpr std::array multicasts{"", "_warpx2_02_13", "_warpx2_01_23", "_warpx4"};
      return {{formatted("llvm.nvvm.tcgen05.cp.{}{}{}.cg{}", v.piece, multicasts.at(static_cast<size_t>(v.multicast)),
                         v.type == b6 ? ".b6x16_p32" : v.type == b4 ? ".b4x16_p64" : "", v.cta_group)}};
    },
    .behaviour = [](auto& v) -> Behaviour {
      return {.meaning = Meaning::tensor_copy,
              .shape = {v.piece.lanes, v.piece.bits / 8},
              .lanes = 1,
              .arithmetic = {.cta_group = v.cta_group},
              .memory = {.reads = true, .writes = true, .asynchronous = true,
                         .spaces = {Space::shared, Space::tensor}, .alignment = 16}};
    },
  };
  // clang-format on
}

Family<Copy> shifts() {
  // clang-format off
  return {
    .name = "tcgen05",
    .spelling = "tcgen05.shift.cta_group::{group}.down",
    .axes = {axis("group", &Copy::cta_group, {1, 2})},
    .needs = {{only({sm_100a, sm_101a, sm_103a, sm_110a}, ptx_isa(8, 6))}},
    .syntaxes = {"[p]"},
    .operands = [](auto&) -> std::vector<Operand> {
      return {described(in_tensor_memory("p", b8, {}), "its lane is a multiple of 32")};
    },
    .intrinsics = {{"llvm.nvvm.tcgen05.shift.down.cg{group}"}},
    .behaviour = [](auto& v) -> Behaviour {
      return {.meaning = Meaning::tensor_shift,
              .shape = {31, 32},
              .lanes = 1,
              .arithmetic = {.cta_group = v.cta_group},
              .memory = {.reads = true, .writes = true, .asynchronous = true,
                         .spaces = {Space::tensor}, .alignment = 4}};
    },
  };
  // clang-format on
}

}  // namespace

void declare_tcgen05_move(Families& families) {
  families.add(transfer(/*loads=*/true));
  families.add(reducing_load());
  families.add(transfer(/*loads=*/false));
  families.add(copies());
  families.add(shifts());
}

}  // namespace warpmat::catalog
