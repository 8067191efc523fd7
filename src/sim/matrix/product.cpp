// Products whose result is in registers: wmma, mma and wgmma in all their forms, and AMD's. The
// operands are rearranged into panels of 16 rows, multiplied, and put back.
#include <algorithm>

#include "sim/matrix/operands.h"
#include "sim/matrix/shared_matrix.h"
#include "support/text.h"

namespace warpmat::sim {
namespace {

using catalog::Place;

/// How to get the factors of a scaled product, for each value of the two operands that select them.
struct Scales {
  std::map<std::pair<int, int>, Rearrangement> by_byte_and_thread;
};

/// A change to the signs of a panel's elements: word = word & keep ^ flip.
struct SignChange {
  size_t word;
  uint32_t keep, flip;
};

void change_signs(std::span<const SignChange> changes, uint32_t* words) {
  for (const auto [word, keep, flip] : changes) words[word] = (words[word] & keep) ^ flip;
}

struct Plan {
  Product product;
  int row_tiles, blocks;
  size_t a_words, b_words, c_words;  ///< of one panel
  int group = 1, slot_bits = 0;      ///< of sparse A
  Rearrangement a, b, c, d, meta;
  Scales scale_a, scale_b;
  std::vector<SignChange> a_signs, b_signs, c_signs;

  int panels() const { return row_tiles * blocks; }
};

class Planner {
 public:
  explicit Planner(const MatrixInstruction& matrix) : matrix_(matrix), shape_(matrix.form.shape) {
    if (matrix.form.meaning == catalog::Meaning::async_matmul) shape_.m /= Warp::in_group;
    row_tiles_ = (shape_.m + panel_rows - 1) / panel_rows;
  }

  Plan plan() const {
    const catalog::Form& form = matrix_.form;
    const std::string_view c_name = matrix_.has("c") ? "c" : "d";
    const Elem a = type_of("a"), b = type_of("b"), c = matrix_.operand(c_name).type,
               d = matrix_.operand("d").type;
    const auto [m, n, k, blocks] = shape_;
    const size_t words = bits(d) == 64 ? 2 : 1;
    Plan plan{.product = {n, k, a, b, c, d, form.arithmetic, matrix_.numerics(a, b, d)},
              .row_tiles = row_tiles_,
              .blocks = blocks,
              .a_words = words * k * panel_rows,
              .b_words = words * k * n,
              .c_words = words * n * panel_rows};
    plan.product.arithmetic.satfinite |= is_int(a) && setting("clamp") != 0;
    if (form.arithmetic.sparse) {
      plan.group = matrix_.operand("meta").layout.cols_per_slot;
      plan.slot_bits = 2 * matrix_.operand("a").layout.slot_bits / plan.group;
      plan.meta =
          matrix_.from_registers("meta", by_rows(k, plan.group, 1), plan.panels() * plan.a_words);
    }
    if (matrix_.has("a"))
      plan.a = matrix_.from_registers("a", by_rows(k, plan.group, words),
                                      plan.panels() * plan.a_words / plan.group);
    if (matrix_.has("b"))
      plan.b = matrix_.from_registers("b", by_cols(k, words), blocks * plan.b_words);
    plan.c = matrix_.from_registers(c_name, by_rows(n, 1, words), plan.panels() * plan.c_words);
    plan.d = matrix_.to_registers("d", by_rows(n, 1, words));
    if (const int block = form.arithmetic.scale_block; block > 0) {
      plan.product.scale_a = type_of("scale_a");
      plan.product.scale_b = type_of("scale_b");
      plan.scale_a = scales('a', by_rows(k / block, 1, 1), plan.panels() * k / block * panel_rows);
      plan.scale_b = scales('b', by_cols(k / block, 1), n * k / block);
    }
    plan.a_signs = signs("a", by_rows(k, 1, words), plan.a_words);
    plan.b_signs = signs("b", by_cols(k, words), plan.b_words);
    if (matrix_.has("c")) plan.c_signs = signs("c", by_rows(n, 1, words), plan.c_words);
    return plan;
  }

 private:
  int setting(std::string_view name) const {
    const auto found = matrix_.settings.find(name);
    return found == matrix_.settings.end() ? 0 : found->second;
  }

  Elem type_of(std::string_view name) const {
    const Elem type =
        name.size() == 1 ? matrix_.form.matrix(name).type : matrix_.operand(name).type;
    if (name.starts_with("scale_")) {
      const int format = setting(formatted("scale_format_{}", name.back()));
      return format == 2 ? Elem::ue4m3 : format == 1 ? Elem::ue5m3 : type;
    }
    if (info(type).kind != ElemKind::either_int) return type;
    const bool has_sign = setting(formatted("signed_{}", name)) != 0;
    return bits(type) == 8 ? (has_sign ? Elem::s8 : Elem::u8) : (has_sign ? Elem::s4 : Elem::u4);
  }

  /// [panel][col / group][row]
  MatrixInstruction::Position by_rows(int cols, int group, size_t words) const {
    return [=, row_tiles = row_tiles_](const Place& at) {
      const int panel = at.block * row_tiles + at.row / panel_rows;
      return ((panel * cols + at.col) / group * panel_rows + at.row % panel_rows) * words * 32;
    };
  }

  /// [block][col][row]
  MatrixInstruction::Position by_cols(int rows, size_t words) const {
    return [=, n = shape_.n](const Place& at) {
      return ((at.block * n + at.col) * rows + at.row) * words * 32;
    };
  }

  Scales scales(char letter, const MatrixInstruction::Position& position, size_t words) const {
    const std::string byte = formatted("byte_{}", letter), thread = formatted("thread_{}", letter);
    const auto choices = [&](const std::string& name) {
      if (!matrix_.has(name) || matrix_.settings.contains(name)) return std::vector{setting(name)};
      const std::span legal = matrix_.operand(name).legal;
      return std::vector(legal.begin(), legal.end());
    };
    Scales all;
    for (const int b : choices(byte)) {
      for (const int t : choices(thread)) {
        all.by_byte_and_thread[{b, t}] = matrix_.from_registers(
            formatted("scale_{}", letter), position, words, {{byte, b}, {thread, t}});
      }
    }
    return all;
  }

  std::vector<SignChange> signs(std::string_view name, const MatrixInstruction::Position& position,
                                size_t words) const {
    const catalog::Operand& of =
        matrix_.has(name) ? matrix_.operand(name) : matrix_.form.matrix(name);
    std::vector<SignChange> changes;
    if (!is_float(of.type) || matrix_.settings.empty()) return changes;
    const auto add = [&](size_t bit, catalog::Sign sign) {
      bit += bits(of.type) - 1;
      const uint32_t mask = 1U << bit % 32;
      if (sign.dropped || sign.flipped)
        changes.push_back({bit / 32, sign.dropped ? ~mask : ~0U, sign.flipped ? mask : 0});
    };
    const catalog::Operand named{.name = name, .type = of.type};
    if (matrix_.has(name) && of.layout.cols_per_slot == 1) {
      std::optional<Place> last;
      for (const Place& place : matrix_.places(of)) {
        if (!last || position(*last) != position(place))
          add(position(place), catalog::sign_at(named, place, matrix_.settings));
        last = place;
      }
    } else {
      const catalog::Sign sign = catalog::sign_at(named, {}, matrix_.settings);
      for (size_t word = 0; word < words * (name == "a" ? row_tiles_ : 1); ++word)
        add(32 * word, sign);
    }
    return changes;
  }

  const MatrixInstruction& matrix_;
  catalog::Shape shape_;
  int row_tiles_;
};

struct ScaleOperands {
  Fragment factors;
  Slot byte, thread;
};

struct ProductStep {
  const Plan& plan;
  Fragment a, b, c, d, meta;
  std::optional<SharedTile> shared_a, shared_b;  ///< without their descriptors
  Slot a_descriptor, b_descriptor, uses_c;
  ScaleOperands scale_a, scale_b;
  std::optional<Slot> in_flight;

  void operator()(Warp& warp) const {
    if (!warp.converge_all()) return;
    struct B;
    uint32_t* const b_words = scratch<B>(plan.blocks * plan.b_words);
    if (!shared_b) {
      plan.b(warp, b, b_words);
      change_signs(plan.b_signs, b_words);
      compute(warp, b_words);
    } else if (warp.gather_warpgroup()) {
      issue_for_warpgroup(warp, b_words);
    }
  }

  /// The four warps share B and one agent, so a wait by any of them is for the whole product.
  void issue_for_warpgroup(Warp& warp, uint32_t* b_words) const {
    const std::span<Warp> group = warp.warpgroup();
    const Agent agent = group[0].queue(AgentKind::wgmma).agent;
    const Time now = warp.cluster->tick();
    SharedTile tile = *shared_b;
    tile.descriptor = warp.uniform(b_descriptor, "descriptor of B");
    for (Warp& member : group) {
      AsyncQueue& queue = member.queue(AgentKind::wgmma);
      queue.agent = agent;
      queue.open = member.row(*in_flight)[0] = now;
      for (const auto& [slot, name] :
           {std::pair(a_descriptor, "descriptor of A"), {b_descriptor, "descriptor of B"}}) {
        if (const uint64_t own = member.uniform(slot, name); own != group[0].get(slot, 0)) {
          member.fault(-1, formatted("the {} must be the same in every warp of a warpgroup, but is "
                                     "{:#x} here and {:#x} in warp {}",
                                     name, own, group[0].get(slot, 0), group[0].index));
        }
      }
    }
    read_shared(group, tile, b_words, plan.product.k, 1);
    change_signs(plan.b_signs, b_words);
    for (Warp& member : group) compute(member, b_words);
  }

  static void read_shared(std::span<Warp> issuers, const SharedTile& tile, uint32_t* to,
                          int mn_stride, int k_stride) {
    Warp& warp = issuers.front();
    Memory memory(warp, Space::shared);
    read_asynchronously(memory, issuers, AgentKind::wgmma);
    read_shared_tile(warp, memory, 0, tile, to, mn_stride, k_stride);
  }

  void compute(Warp& warp, const uint32_t* b_words) const {
    struct A;
    struct C;
    struct Stored;
    const size_t panels = plan.panels();
    uint32_t* const a_words = scratch<A>(panels * plan.a_words);
    uint32_t* const c_words = scratch<C>(panels * plan.c_words);
    uint32_t* const stored = plan.group > 1 ? scratch<Stored>(panels * plan.a_words) : nullptr;

    read_a(warp, a_words, stored);
    if (warp.uniform(uses_c, "operand that keeps or drops D") != 0) {
      plan.c(warp, c, c_words);
    } else {
      std::fill_n(c_words, panels * plan.c_words, 0);
    }
    change_signs(plan.a_signs, a_words);
    change_signs(plan.c_signs, c_words);

    const int block = plan.product.arithmetic.scale_block;
    struct FactorsOfA;
    struct FactorsOfB;
    const uint32_t* const a_factors =
        block > 0 ? factors<FactorsOfA>(warp, scale_a, plan.scale_a) : nullptr;
    const uint32_t* const b_factors =
        block > 0 ? factors<FactorsOfB>(warp, scale_b, plan.scale_b) : nullptr;
    for (size_t i = 0; i < panels; ++i) {
      multiply(plan.product,
               {a_words + i * plan.a_words, b_words + i / plan.row_tiles * plan.b_words,
                c_words + i * plan.c_words, stored != nullptr ? stored + i * plan.a_words : nullptr,
                block > 0 ? a_factors + i * plan.a_words / block : nullptr, b_factors},
               warp.cluster->grid.vectors);
    }
    plan.d(warp, c_words, d);
  }

  void read_a(Warp& warp, uint32_t* a_words, uint32_t* stored) const {
    struct Kept;
    struct Positions;
    uint32_t* const kept =
        stored != nullptr ? scratch<Kept>(plan.panels() * plan.a_words) : a_words;
    if (shared_a) {
      SharedTile tile = *shared_a;
      tile.descriptor = warp.get(a_descriptor, 0);
      tile.first = warp.index % Warp::in_group * panel_rows;
      read_shared({&warp, 1}, tile, kept, 1, panel_rows);
      if (plan.group > 2) pack_kept(kept, tile.k, plan.group / 2, plan.slot_bits);
    } else {
      plan.a(warp, a, kept);
    }
    if (stored == nullptr) return;
    uint32_t* const positions = scratch<Positions>(plan.meta.result_words());
    plan.meta(warp, meta, positions);
    expand_sparse(warp, kept, positions, plan.panels() * plan.product.k, plan.group, plan.slot_bits,
                  a_words, stored);
  }

  template <class Tag>
  static const uint32_t* factors(const Warp& warp, const ScaleOperands& given,
                                 const Scales& scales) {
    const std::pair<int, int> choice(warp.uniform(given.byte, "byte selector"),
                                     warp.uniform(given.thread, "thread selector"));
    const auto found = scales.by_byte_and_thread.find(choice);
    if (found == scales.by_byte_and_thread.end()) {
      warp.fault(-1, formatted("{{{}, {}}} selects no scale factors in this form", choice.first,
                               choice.second));
    }
    uint32_t* const words = scratch<Tag>(found->second.result_words());
    found->second(warp, given.factors, words);
    return words;
  }
};

SharedTile shared_tile(const MatrixInstruction& matrix, char letter) {
  const catalog::Operand& of = matrix.operand(formatted("{}_desc", letter));
  const auto transposed = matrix.settings.find(formatted("trans_{}", letter));
  return {.format = &catalog::bit_fields(of),
          .transposed = transposed != matrix.settings.end() && transposed->second != 0,
          .count = letter == 'a' ? panel_rows : of.cols,
          .k = letter == 'a' ? of.cols : of.rows,
          .element_bits = bits(of.type),
          .slot_bits = bits(of.type)};
}

}  // namespace

void decode_product(MatrixInstruction& matrix) {
  Builder& build = matrix.in.build;
  const auto fragment = [&](std::string_view name) {
    return matrix.has(name) ? matrix.fragment(name) : Fragment();
  };
  const auto value = [&](const std::string& name, uint32_t otherwise = 0) {
    return matrix.has(name) ? matrix.value(name) : build.constant(otherwise);
  };
  const auto scale = [&](const std::string& letter) {
    return ScaleOperands{fragment("scale_" + letter), value("byte_" + letter),
                         value("thread_" + letter)};
  };
  ProductStep step{.plan = matrix.plan([&] { return Planner(matrix).plan(); }),
                   .a = fragment("a"),
                   .b = fragment("b"),
                   .c = fragment(matrix.has("c") ? "c" : "d"),
                   .d = fragment("d"),
                   .meta = fragment("meta"),
                   .a_descriptor = value("a_desc"),
                   .b_descriptor = value("b_desc"),
                   .uses_c = value("use_d", 1),
                   .scale_a = scale("a"),
                   .scale_b = scale("b")};
  if (matrix.has("a_desc")) step.shared_a = shared_tile(matrix, 'a');
  if (matrix.has("b_desc")) {
    step.shared_b = shared_tile(matrix, 'b');
    step.in_flight = matrix.in.link.in_flight(matrix.in.statement);
  }
  build.emit(std::move(step), Flow::control);
  if (matrix.has("b_desc")) build.emit([](Warp& warp) { warp.hold(); }, Flow::control);
}

}  // namespace warpmat::sim
