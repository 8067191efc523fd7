// tcgen05.mma. Every 16 lanes of tensor memory hold one panel of D.
#include <algorithm>

#include "catalog/tensor_memory.h"
#include "sim/matrix/shared_matrix.h"
#include "sim/matrix/tensor_memory.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using catalog::Coordinate;
using catalog::Form;
using catalog::Layout;

/// The elements that one panel takes from an operand in tensor memory.
struct Pickup {
  struct Element {
    uint32_t cell, shift, index;
  };

  std::vector<Element> elements;
  uint32_t lanes = 0, columns = 0, mask = 0;  ///< how far they reach, and their bits

  void read(const Warp& warp, Block& block, TensorAddress at, uint32_t* to) const {
    const uint32_t* const cells = tensor_cells(warp, block, at, lanes, columns);
    for (const auto [cell, shift, index] : elements) to[index] = cells[cell] >> shift & mask;
  }
};

struct Panel {
  uint32_t block, lane;  ///< within the group, and within that block
  int row, col;          ///< of its first element
  Pickup a, meta, scale_a, scale_b;
};

/// What an instruction descriptor asks for.
struct Plan {
  Product product;  ///< of one panel
  catalog::Shape shape;
  int slot_bits, group = 1;
  uint32_t meta_column;
  bool a_is_transposed, b_is_transposed, negates_a, negates_b;
  std::vector<Panel> panels;
};

/// `index` gives an element's place in the panel, or a negative number if it has none.
template <class Index>
Pickup pickup(const Layout& layout, const Panel& panel, int selector, int first_bit, Index index) {
  Pickup found{.mask = static_cast<uint32_t>(first_lanes(layout.value_bits))};
  const uint32_t quarter = panel.lane / 32 * 32;
  for (uint32_t lane = quarter; lane < quarter + 32; ++lane) {
    for (int slot = 0; slot < layout.slots(); ++slot) {
      const Coordinate at =
          layout.element_at(static_cast<int>(panel.block * TensorMemory::lanes + lane), slot);
      if (at.unused || at.selector != selector || index(at) < 0) continue;
      const uint32_t bit = slot * layout.slot_bits + first_bit;
      found.elements.push_back(
          {bit / 32 * TensorMemory::lanes + lane, bit % 32, static_cast<uint32_t>(index(at))});
      found.lanes = lane + 1;
      found.columns = std::max(found.columns, bit / 32 + 1);
    }
  }
  return found;
}

Plan make_plan(const Warp& warp, const Form& form, uint32_t descriptor) {
  const auto field = [&](std::string_view name) {
    return static_cast<int>(catalog::bit_fields(*form.find("idesc")).read(descriptor, name));
  };
  const auto check = [&](bool holds, std::string_view what) {
    if (!holds)
      warp.fault(-1, formatted("the instruction descriptor {:#010x} has {}", descriptor, what));
  };
  const auto type = [&](const catalog::Operand& of, std::string_view name) {
    const std::optional<Elem> found = catalog::described_type(form, of, field(name));
    check(found.has_value(), formatted("no valid {}", name));
    return *found;
  };
  const Elem a = type(*form.find("a"), "a_type"), b = type(*form.find("b_desc"), "b_type"),
             d = type(*form.find("d"), "d_type");
  catalog::Shape shape{16 * field("m"), 8 * field("n"), form.shape.k};
  check(std::ranges::count(form.shapes(), shape) > 0,
        formatted("the shape {}, which this form lacks", shape));
  const bool is_long = field("k96") != 0;
  check(!is_long || (warp.program->target.chip == Chip::sm_103a && shape.k == 64 &&
                     !form.arithmetic.sparse),
        "a K of 96, which is for the dense 4-bit kinds on sm_103a");
  if (is_long) shape.k = 96;
  check((field("sparse") != 0) == form.arithmetic.sparse,
        "a sparsity that is not the instruction's");

  const auto layout = [&](std::string_view name) {
    return catalog::tensor_layout(name, form, shape);
  };
  const Layout of_d = layout("d"), of_a = layout("a");
  Plan plan{.product = {of_d.slots(), shape.k, a, b, d, d, form.arithmetic,
                        catalog::numerics(form, warp.program->target.chip, a, b, d)},
            .shape = shape,
            .slot_bits = (form.arithmetic.sparse ? 512 : 256) / form.shape.k,
            .group = of_a.cols_per_slot,
            .meta_column = static_cast<uint32_t>(field("selector")),
            .a_is_transposed = field("trans_a") != 0,
            .b_is_transposed = field("trans_b") != 0,
            .negates_a = is_float(a) && field("negate_a") != 0,
            .negates_b = is_float(b) && field("negate_b") != 0};
  check(plan.slot_bits >= 8 || !(plan.a_is_transposed || plan.b_is_transposed),
        "a transposed 4-bit matrix");
  plan.product.arithmetic.satfinite = is_int(a) && field("satfinite") != 0;
  plan.product.scale_a = plan.product.scale_b =
      field("scale_type") != 0 ? Elem::ue8m0 : Elem::ue4m3;

  for (uint32_t lane = 0; lane < static_cast<uint32_t>(of_d.lanes()); lane += panel_rows) {
    const Coordinate first = of_d.element_at(static_cast<int>(lane), 0);
    if (first.unused) continue;
    Panel panel{lane / TensorMemory::lanes, lane % TensorMemory::lanes, first.row, first.col};
    const auto by_rows = [&](int group) {
      return [=](const Coordinate& at) {
        return at.row / panel_rows == first.row / panel_rows
                   ? at.col / group * panel_rows + at.row % panel_rows
                   : -1;
      };
    };
    panel.a =
        pickup(of_a, panel, 0, a == Elem::e2m1 && plan.slot_bits == 8 ? 2 : 0, by_rows(plan.group));
    if (form.arithmetic.sparse)
      panel.meta = pickup(layout("meta"), panel, 0, 0, by_rows(plan.group));
    if (const int block = form.arithmetic.scale_block; block > 0) {
      // With a K of 96 the selector is where the factors start, and they run on into the next word.
      const int count = shape.k / block, byte_a = field("byte_a"), byte_b = field("byte_b");
      panel.scale_a = pickup(layout("scale_a"), panel, is_long ? 0 : byte_a, 0, [&](Coordinate at) {
        if (is_long) at.col -= byte_a;
        return at.col >= 0 && at.col < count ? by_rows(1)(at) : -1;
      });
      panel.scale_b = pickup(layout("scale_b"), panel, is_long ? 0 : byte_b, 0, [&](Coordinate at) {
        if (is_long) at.row -= byte_b;
        return at.row >= 0 && at.row < count && at.col < first.col + plan.product.n
                   ? (at.col - first.col) * count + at.row
                   : -1;
      });
      check(!panel.scale_a.elements.empty() && !panel.scale_b.elements.empty(),
            "a byte selector that this form lacks");
    }
    plan.panels.push_back(std::move(panel));
  }
  return plan;
}

const Plan& plan_for(const Warp& warp, const Form& form, uint32_t descriptor) {
  constexpr size_t most_kept = 256;
  // A launch has threads of its own, so all that is kept here is for one chip.
  thread_local std::map<std::pair<const Form*, uint32_t>, Plan> known;
  if (const auto found = known.find({&form, descriptor}); found != known.end())
    return found->second;
  if (known.size() == most_kept) known.clear();
  const Plan& plan = known[{&form, descriptor}] = make_plan(warp, form, descriptor);
  warp.cluster->grid.note(assumption(form, warp.program->target.chip, plan.product.numerics));
  return plan;
}

void negate(uint32_t* words, int count, Elem type) {
  for (int i = 0; i < count; ++i) words[i] ^= 1U << (bits(type) - 1);
}

/// Zeroes the columns of B that a descriptor names. Each part of N has its own start in a pattern
/// of runs that are in turn used and zeroed.
void clear_columns(uint32_t* b, catalog::Shape shape, uint64_t descriptor) {
  const auto field = [&](std::string_view name) {
    return catalog::tcgen05_zero_columns.read(descriptor, name);
  };
  if (descriptor == 0 || field("enabled") == 0) return;
  const uint64_t used = field("use_span") + 1, period = used + field("skip_span") + 1;
  const int each = shape.n * shape.m / static_cast<int>(TensorMemory::lanes);
  for (int col = 0; col < shape.n; ++col) {
    const int part = col / each;
    const uint64_t start =
        (field("start_counts") >> 8 * part & 0xff) + (field("first_spans") >> part & 1) * used;
    if ((start + col % each) % period >= used) std::fill_n(b + col * shape.k, shape.k, 0);
  }
}

struct TensorProduct {
  const Form& form;
  Address d;
  std::optional<Address> a, meta, scale_a, scale_b;
  Slot a_descriptor, b_descriptor, instruction, uses_d;
  std::vector<Slot> idle_lanes;
  int shift_d = 0;
  std::optional<Slot> zero_columns;
  bool shifts_a = false;

  void operator()(Warp& warp) const {
    for (const int lane : LanesOf{warp.active}) issue(warp, lane);
    ++warp.cluster->changes;
  }

  void issue(Warp& warp, int lane) const {
    const Plan& plan = plan_for(warp, form, warp.row(instruction)[lane]);
    const std::span<Block> blocks = blocks_of_group(warp, form.arithmetic.cta_group);
    const int k = plan.shape.k, share = plan.shape.n / static_cast<int>(blocks.size());
    Memory memory(warp, Space::cluster);
    read_asynchronously(memory, {&warp, 1}, AgentKind::tensor_core);

    const uint64_t mask = zero_columns ? warp.get(*zero_columns, lane) : 0;
    struct B;
    uint32_t* const b = scratch<B>(plan.shape.n * k);
    const SharedTile tile{&catalog::tcgen05_descriptor,
                          warp.get(b_descriptor, lane),
                          plan.b_is_transposed,
                          static_cast<int>(catalog::tcgen05_zero_columns.read(mask, "shift")),
                          share,
                          k,
                          bits(plan.product.b),
                          plan.slot_bits};
    for (size_t i = 0; i < blocks.size(); ++i)
      read_shared_tile(warp, memory, blocks[i].rank, tile, b + i * share * k, k, 1);
    clear_columns(b, plan.shape, mask);
    if (plan.negates_b) negate(b, plan.shape.n * k, plan.product.b);

    for (const Panel& panel : plan.panels) {
      Block& block = blocks[panel.block];
      Panels panels = inputs(warp, lane, memory, plan, panel, block);
      panels.b = b + panel.col * k;
      accumulate(warp, lane, plan, panel, block, panels);
    }
    if (!shifts_a) return;
    for (Block& block : blocks) shift_rows(warp, block, TensorAddress::of(a->in(warp, lane)));
  }

  Panels inputs(Warp& warp, int lane, Memory& memory, const Plan& plan, const Panel& panel,
                Block& block) const {
    struct Kept;
    struct A;
    struct Stored;
    struct Positions;
    struct FactorsOfA;
    struct FactorsOfB;
    const int k = plan.shape.k, words = k * panel_rows;
    const auto at = [&](const Address& address, uint32_t further = 0) {
      return TensorAddress::of(address.in(warp, lane) + further);
    };
    uint32_t* elements = scratch<Kept>(words);
    if (a) {
      panel.a.read(warp, block, at(*a), elements);
    } else {
      const SharedTile tile{&catalog::tcgen05_descriptor,
                            warp.get(a_descriptor, lane),
                            plan.a_is_transposed,
                            panel.row % (plan.shape.m / form.arithmetic.cta_group),
                            panel_rows,
                            meta ? k / 2 : k,
                            bits(plan.product.a),
                            plan.slot_bits};
      read_shared_tile(warp, memory, block.rank, tile, elements, 1, panel_rows);
      if (plan.group > 2) pack_kept(elements, tile.k, plan.group / 2, plan.slot_bits);
    }
    Panels panels{};
    if (meta) {
      uint32_t *const positions = scratch<Positions>(words), *const stored = scratch<Stored>(words);
      panel.meta.read(warp, block, at(*meta, plan.meta_column), positions);
      const uint32_t* const kept = std::exchange(elements, scratch<A>(words));
      expand_sparse(warp, kept, positions, k, plan.group, plan.slot_bits, elements, stored);
      panels.stored = stored;
    }
    if (plan.negates_a) negate(elements, words, plan.product.a);
    panels.a = elements;
    if (scale_a) {
      uint32_t *const of_a = scratch<FactorsOfA>(words), *const of_b = scratch<FactorsOfB>(
                                                             plan.product.n * k);
      panel.scale_a.read(warp, block, at(*scale_a), of_a);
      panel.scale_b.read(warp, block, at(*scale_b), of_b);
      panels.scale_a = of_a;
      panels.scale_b = of_b;
    }
    return panels;
  }

  void accumulate(Warp& warp, int lane, const Plan& plan, const Panel& panel, Block& block,
                  Panels& panels) const {
    struct C;
    const int n = plan.product.n;
    auto start = TensorAddress::of(d.in(warp, lane));
    start.lane += panel.lane;
    uint32_t* const cells = tensor_cells(warp, block, start, panel_rows, n);
    panels.c = scratch<C>(n * panel_rows);
    if (warp.row(uses_d)[lane] == 0) {
      std::fill_n(panels.c, n * panel_rows, 0);
    } else {
      for (int col = 0; col < n; ++col)
        std::copy_n(cells + col * TensorMemory::lanes, panel_rows, panels.c + col * panel_rows);
    }
    if (shift_d > 0) {
      const Format format(plan.product.d);
      for (uint32_t& word : std::span(panels.c, n * panel_rows)) {
        const float scaled = std::ldexp(format.decode(word), -shift_d);
        word = plan.product.d == Elem::f32 ? as_bits(scaled) : format.encode(scaled);
      }
    }
    multiply(plan.product, panels, warp.cluster->grid.vectors);

    const uint32_t in_group = panel.block * TensorMemory::lanes + start.lane;
    const uint32_t idle =
        idle_lanes.empty() ? 0 : warp.row(idle_lanes[in_group / 32])[lane] >> in_group % 32;
    for (int col = 0; col < n; ++col) {
      uint32_t* const to = cells + col * TensorMemory::lanes;
      const uint32_t* const from = panels.c + col * panel_rows;
      if (idle == 0) {
        std::memcpy(to, from, panel_rows * sizeof *to);
      } else {
        for (const int row : LanesOf{~idle & 0xffff}) to[row] = from[row];
      }
    }
    mark_written(warp, block, start.column, n);
  }
};

}  // namespace

void decode_tensor_product(MatrixInstruction& matrix) {
  const auto address = [&](std::string_view name) {
    return matrix.has(name) ? std::optional(matrix.address(name)) : std::nullopt;
  };
  TensorProduct product{.form = matrix.form,
                        .d = matrix.address("d"),
                        .a = address("a"),
                        .meta = address("meta"),
                        .scale_a = address("scale_a"),
                        .scale_b = address("scale_b"),
                        .a_descriptor = matrix.has("a_desc") ? matrix.value("a_desc") : Slot(),
                        .b_descriptor = matrix.value("b_desc"),
                        .instruction = matrix.value("idesc"),
                        .uses_d = matrix.value("use_d"),
                        .shift_d = matrix.has("shift_d") ? matrix.settings.at("shift_d") : 0};
  if (matrix.has("idle_lanes")) product.idle_lanes = matrix.fragment("idle_lanes").slots();
  if (matrix.has("zero_columns")) product.zero_columns = matrix.value("zero_columns");
  product.shifts_a = matrix.form.find("a_desc") == nullptr;
  if (product.shifts_a) note_assumed_shift(matrix);
  matrix.in.build.emit(std::move(product));
}

}  // namespace warpmat::sim
