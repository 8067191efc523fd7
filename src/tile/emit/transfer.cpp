#include "tile/emit/transfer.h"

#include <algorithm>
#include <limits>

#include <llvm/ADT/Sequence.h>

#include "support/few.h"
#include "tile/plan/reorder.h"

namespace warpmat::tile {
namespace {

using catalog::Dim;
using catalog::Form;
using catalog::Major;
using catalog::Meaning;
using enum Binary;

constexpr int widest_access_bits = 128;

/// A load or a store of one tile. Each way to do it is written once for both directions: it fills
/// `fragment` when loading, and reads it when storing.
class Transfer {
 public:
  Transfer(Emitter& out, Fragment fragment, const Window& window,
           std::span<const Form* const> movers)
      : out_(out),
        fragment_(std::move(fragment)),
        window_(window),
        movers_(movers),
        loads_(fragment_.words.empty()),
        bits_(bits(held().tile.element)),
        word_(word_type(out, held())),
        major_(out.known(window.col_step.value) == 1 ? Major::row : Major::col) {
    fragment_.words.resize(held().words());
    const bool is_contiguous = major_ == Major::row || out.known(window.row_step.value) == 1;
    alignment_bits_ =
        is_contiguous ? std::min(window.alignment_bits, stride().multiple_of * bits_) : 1;
  }

  Fragment run() && {
    const std::optional<Shortcut> better = shortcut();
    if (!better) return std::move(*this).run_as_known();
    const llvm::SmallVector<Type> results(loads_ ? held().words() : 0, word_);
    const Fragment given = loads_ ? Fragment{held()} : fragment_;
    return {held(), out_.either(better->condition, results, [&](bool holds) {
              Transfer way(out_, given, holds ? better->window : window_, movers_);
              const Fragment moved = std::move(way).run_as_known();
              return loads_ ? moved.words : Values();
            })};
  }

  Fragment run_as_known() && {
    const bool is_whole = !is_cut() && !held().is_padded() && held().is_dense();
    const bool is_done = held().is_opaque() ? is_whole && move_opaque_pieces()
                                            : is_whole && (move_by_rows() || move_and_transpose());
    if (!is_done && !move_words()) move_elements();
    return std::move(fragment_);
  }

  std::optional<AlignmentTest> alignment_test() {
    const std::optional<Shortcut> better = window_.rows.value ? std::nullopt : shortcut();
    if (!better) return std::nullopt;
    const Transfer aligned(out_, {held()}, better->window, movers_);
    const Distribution as_loaded =
        aligned.row_movers().empty() ? aligned.transposed().value_or(held()) : held();
    // Made here, the address serves both ways, and the loads that follow.
    if (!held().is_opaque() && bits_ >= 8) address(sites(out_, as_loaded).front().by_lane, {});
    return AlignmentTest{better->condition, better->window, as_loaded};
  }

 private:
  /// The window as a test at run time may show it to be: aligned, and with the whole tile in it.
  struct Shortcut {
    Window window;
    Value condition;
  };

  std::optional<Shortcut> shortcut() {
    if (window_.address || alignment_bits_ < bits_ || held().is_padded() || !held().is_dense()) {
      return std::nullopt;
    }
    Shortcut better{window_};
    const auto require = [&](Value test) {
      better.condition = better.condition ? out_.apply(bit_and, better.condition, test) : test;
    };
    if (const Value low_bits = unknown_low_bits()) {
      require(out_.apply(equal, low_bits, 0));
      better.window.alignment_bits = widest_access_bits;
      (major_ == Major::row ? better.window.row_step : better.window.col_step).multiple_of =
          widest_access_bits / bits_;
    }
    const std::array extents{std::pair(window_.rows.value, held().tile.rows),
                             std::pair(window_.cols.value, held().tile.cols)};
    const auto may_suffice = [&](auto extent) {
      return extent.first && out_.known(extent.first).value_or(extent.second) >= extent.second;
    };
    if (std::ranges::all_of(extents, may_suffice)) {
      for (const auto& [extent, size] : extents) {
        if (!out_.known(extent)) require(out_.apply(less, out_.i64(size - 1), extent));
      }
      better.window.rows = better.window.cols = {};
    }
    return better.condition ? std::optional(better) : std::nullopt;
  }

  /// What must be zero for every row to be aligned to the widest access. Null if enough is known
  /// already, or if it cannot be zero.
  Value unknown_low_bits() {
    const bool needs_widest = held().is_opaque() || window_.space == Space::shared;
    if (bits_ == 6 || alignment_bits_ >= (needs_widest ? widest_access_bits : 32)) return {};
    const int elements = widest_access_bits / bits_;
    // Without the part that moves, the test is the same in every round of a loop.
    const bool stays = window_.moving_multiple % elements == 0;
    const std::array parts{window_.steady, stride().value, stays ? out_.i64(0) : window_.moving};
    const auto is_odd = [&](Value part) { return out_.known(part).value_or(0) % elements != 0; };
    if (window_.fixed % elements != 0 || std::ranges::any_of(parts, is_odd)) return {};
    Value low =
        out_.apply(rem, out_.bitcast(window_.base, out_.integer(32)), widest_access_bits / 8);
    for (const Value part : parts) {
      if (!out_.known(part))
        low = out_.apply(bit_or, low, out_.apply(rem, out_.resize(part, 32), elements));
    }
    return low;
  }

  const Distribution& held() const { return fragment_.distribution; }
  /// Whether the window may lack a part of the tile.
  bool is_cut() const {
    return window_.rows.value && (out_.known(window_.rows.value) < held().tile.rows ||
                                  out_.known(window_.cols.value) < held().tile.cols);
  }
  const Amount& stride() const {
    return major_ == Major::row ? window_.row_step : window_.col_step;
  }
  /// The dimension along which elements follow each other in memory.
  Dim minor() const { return major_ == Major::row ? Dim::col : Dim::row; }
  /// Turns a position in the tile into one in memory, where rows are contiguous, and back.
  template <class Pair>
  Pair turned(Pair pair) const {
    return major_ == Major::row ? pair : Pair{pair.col, pair.row};
  }
  Position word_origin(int word) const {
    return held().position(0, word * held().word_bits() / bits_);
  }

  bool can_use(const Form& form, Meaning when_loading, Meaning when_storing) const {
    const auto& spaces = form.memory.spaces;
    // Only an instruction that reaches all memory can take a pointer that might point anywhere.
    const Space space = window_.space == Space::generic ? Space::global : window_.space;
    return form.meaning == (loads_ ? when_loading : when_storing) &&
           std::ranges::count(spaces, space) > 0 && alignment_bits_ >= 8 * form.memory.alignment;
  }

  Value distance(Coordinates at) {
    return out_.apply(add, out_.apply(mul, out_.resize(at.row, 64), window_.row_step.value),
                      out_.apply(mul, out_.resize(at.col, 64), window_.col_step.value));
  }
  Value distance(Position at) {
    const Value in_tile = out_.apply(add, out_.apply(mul, window_.row_step.value, at.row),
                                     out_.apply(mul, window_.col_step.value, at.col));
    return out_.apply(add, in_tile, window_.fixed);
  }
  Value bit_offset(Coordinates by_lane, Position fixed) {
    Value elements = window_.steady;
    for (const Value part : {distance(by_lane), window_.moving, distance(fixed)}) {
      elements = out_.apply(add, elements, part);
    }
    return out_.apply(mul, elements, bits_);
  }
  Value byte_at(Value bit) { return out_.advance(window_.base, out_.apply(shr, bit, 3), 8); }

  Address address(Coordinates by_lane, Position fixed) {
    if (window_.address) return window_.address(by_lane, fixed);
    if (bits_ < 8) return byte_at(bit_offset(by_lane, fixed));
    if (by_lane.row != lanes_.row || by_lane.col != lanes_.col) {
      lanes_ = by_lane;
      lanes_start_ = window_.base;
      for (const Value part : {window_.steady, distance(by_lane), window_.moving}) {
        lanes_start_ = out_.advance(lanes_start_, part, bits_);
      }
    }
    const Value pointer = lanes_start_;
    const auto down = out_.known(window_.row_step.value),
               across = out_.known(window_.col_step.value);
    if (!down || !across) return out_.advance(pointer, distance(fixed), bits_);
    return {pointer, (window_.fixed + fixed.row * *down + fixed.col * *across) * (bits_ / 8)};
  }

  /// How many rows and columns may be touched.
  Coordinates limits() {
    const Coordinates size = size_of(out_, held().tile);
    if (!window_.rows.value) return size;
    const auto clamped = [&](Value extent, Value most) {
      if (const std::optional<int64_t> number = out_.known(extent)) {
        return out_.i32(std::clamp<int64_t>(*number, 0, *out_.known(most)));
      }
      const Value is_short = out_.apply(less, extent, *out_.known(most));
      const Value is_none = out_.apply(less, extent, 0);
      return out_.select(is_none, out_.i32(0),
                         out_.select(is_short, out_.resize(extent, 32), most));
    };
    return {clamped(window_.rows.value, size.row), clamped(window_.cols.value, size.col)};
  }

  /// Runs a mover, whose operand "r" is `count` words from `first` on.
  void move_with(const Form& form, int first, int count, Address at, Value step = {}) {
    const Value pointer = out_.pointer_to(at);
    const auto words = llvm::MutableArrayRef(fragment_.words).slice(first, count);
    const Values loaded =
        execute(out_, form, {{"r", words}, {"p", pointer}, {"stride", step}}, word_);
    std::ranges::copy(loaded, words.begin());
  }

  /// wmma.load and wmma.store
  bool move_opaque_pieces() {
    const Form& model = *held().opaque_load;
    const auto found = std::ranges::find_if(movers_, [&](const Form* form) {
      if (!can_use(*form, Meaning::load_tile, Meaning::store_tile)) return false;
      const catalog::Operand& registers = *form->find("r");
      // Accumulators are the same registers whichever way they lie in memory.
      return (held().tile.role == Role::acc || form == &model) && form->shape == model.shape &&
             form->memory.major == major_ && registers.type == model.result()->type &&
             registers.layout == model.result()->layout;
    });
    const int64_t step = out_.known(stride().value).value_or(-1);
    if (found == movers_.end() || bits(model.result()->type) != bits_ ||
        step < held().piece_size.along(minor()) || step > std::numeric_limits<int32_t>::max() ||
        held().piece_size.along(minor()) * bits_ % (8 * (*found)->memory.alignment) != 0) {
      return false;
    }
    const int count = held().words_per_piece();
    for (int piece = 0; piece < held().pieces(); ++piece) {
      const Address pointer = address({out_.i32(0), out_.i32(0)}, held().origin(piece));
      move_with(**found, piece * count, count, pointer, out_.i32(step));
    }
    return true;
  }

  /// Whether each word holds the bits that the first register of `layout` does, whose rows and
  /// columns are those of memory.
  bool words_are_like(const catalog::Layout& layout) const {
    const int per_word = 32 / bits_;
    if (per_word == 0 || held().layout.slots() % per_word != 0) return false;
    // Each bit of a lane's number moves it on its own, so the other lanes follow from these.
    for (int lane = 0; lane < held().layout.lanes(); lane = std::max(1, 2 * lane)) {
      for (int bit = 0; bit < 32; bit += std::min<int>(bits_, layout.slot_bits)) {
        const Position ours = turned(held().position(lane, bit / bits_));
        const catalog::Coordinate theirs = layout.element_at(lane, bit / layout.slot_bits);
        if (ours.row != theirs.row || ours.col * bits_ + bit % bits_ !=
                                          theirs.col * layout.slot_bits + bit % layout.slot_bits) {
          return false;
        }
      }
    }
    return true;
  }

  std::vector<const Form*> row_movers() const {
    std::vector<const Form*> fitting;
    for (const Form* form : movers_) {
      if (!can_use(*form, Meaning::load_rows, Meaning::store_rows)) continue;
      const catalog::Operand& registers = *form->find("r");
      if (registers.type == Elem::b16 && words_are_like(registers.layout)) fitting.push_back(form);
    }
    return fitting;
  }

  /// ldmatrix and stmatrix, in which a lane gives the address of one row of one word's matrix.
  bool move_by_rows() {
    std::vector<const Form*> fitting = row_movers();
    if (fitting.empty()) return false;
    std::ranges::sort(fitting, std::greater(), [](const Form* form) { return form->shape.blocks; });
    int first = 0;
    for (const Form* form : fitting) {
      const catalog::Digits& digits = form->find("p")->layout.lane;
      for (const int count = form->shape.blocks; first + count <= held().words(); first += count) {
        Coordinates at =
            turned(Coordinates{offset_along(out_, digits, Dim::row, out_.lane()), out_.i32(0)});
        const Value block = offset_along(out_, digits, Dim::block, out_.lane());
        Position from = word_origin(first);
        for (int i = 1; i < count; ++i) {
          from = {std::min(from.row, word_origin(first + i).row),
                  std::min(from.col, word_origin(first + i).col)};
        }
        for (int i = 0; i < count; ++i) {
          const Position to = word_origin(first + i);
          const Value is_mine = out_.resize(out_.apply(equal, block, i), 32);
          at = {out_.apply(add, at.row, out_.apply(mul, is_mine, to.row - from.row)),
                out_.apply(add, at.col, out_.apply(mul, is_mine, to.col - from.col))};
        }
        move_with(*form, first, count, address(at, from));
      }
    }
    return true;
  }

  /// The tile with its words transposed, if only then their halves are neighbours in memory.
  std::optional<Distribution> transposed() const {
    const Form* form = transposer_among(movers_);
    if (form == nullptr || alignment_bits_ < 32 || turned(held().position(0, 1)).row == 0)
      return std::nullopt;
    const std::optional<Distribution> other = transposed_by(*form, held());
    return other && turned(other->position(0, 1)) == Position{0, 1} ? other : std::nullopt;
  }

  /// movmatrix
  bool move_and_transpose() {
    const std::optional<Distribution> in_memory = transposed();
    if (!in_memory) return false;
    const Values given = loads_ ? Values() : transpose_words(out_, fragment_.words, word_, movers_);
    Transfer plain(out_, {*in_memory, given}, window_, {});
    if (loads_) plain.word_ = out_.integer(32);  // as movmatrix takes them
    const Fragment moved = std::move(plain).run_as_known();
    if (loads_) fragment_.words = transpose_words(out_, moved.words, word_, movers_);
    return true;
  }

  /// The words of a piece in the order of memory, except to load A or sums. A product needs their
  /// registers in its own order, and putting them back would cost more than a wider load saves.
  llvm::SmallVector<int> words_by_address() const {
    auto order = llvm::to_vector(llvm::seq(held().words_per_piece()));
    if (loads_ && held().tile.role != Role::b) return order;
    std::ranges::stable_sort(order, {}, [&](int word) {
      const Position at = turned(word_origin(word));
      return std::pair(at.row, at.col);
    });
    return order;
  }

  /// Whether every lane's slots, taken `length` at a time, are aligned runs in memory that lie
  /// wholly inside the limits or wholly outside.
  bool has_runs_of(int length, std::span<const int> order) const {
    const Amount& extent = major_ == Major::row ? window_.cols : window_.rows;
    const Position size{held().tile.rows, held().tile.cols};
    if (length * bits_ > alignment_bits_ || held().layout.slots() % length != 0 ||
        size.along(minor()) % length != 0 || (extent.value && extent.multiple_of < length)) {
      return false;
    }
    const int per_word = held().word_bits() / bits_;
    for (int i = 0; i < length; ++i) {
      if (turned(held().position(0, order[i / per_word] * per_word + i % per_word)) !=
          Position{0, i})
        return false;
    }
    return true;
  }

  /// Plain accesses to one word or several.
  bool move_words() {
    if (held().is_opaque() || !held().is_dense() || bits_ == 6) return false;
    const int per_word = held().word_bits() / bits_;
    int length = widest_access_bits / bits_;
    const llvm::SmallVector<int> order = words_by_address();
    while (length >= per_word && !has_runs_of(length, order)) length /= 2;
    if (length < per_word) return false;

    const int count = length / per_word, bytes = length * bits_ / 8;
    const Type part = word_.isIntOrFloat() || count == 1 ? word_ : out_.integer(32);
    const Type run = Types::vector(part, count);
    const std::vector<Site> all = sites(out_, held());
    const Coordinates bounds = limits();
    const auto word_at = [&](size_t i) { return i - i % order.size() + order[i % order.size()]; };
    Values in_order(held().words());
    for (size_t i = 0; i < in_order.size(); ++i) in_order[i] = fragment_.words[word_at(i)];
    for (int first = 0; first < held().words(); first += count) {
      const auto words = llvm::MutableArrayRef(in_order).slice(first, count);
      const Site& site = all[word_at(first) * per_word];
      if (site.is_padding(held().tile)) {
        std::ranges::fill(words, out_.zero(word_));
        continue;
      }
      const Address pointer = address(site.by_lane, site.fixed);
      const Value is_inside = site.is_within(out_, bounds);
      if (loads_) {
        const Value loaded =
            out_.when(is_inside, run, [&] { return out_.load(run, pointer, bytes); });
        std::ranges::transform(out_.split(loaded, count, part), words.begin(),
                               [&](Value one) { return out_.bitcast(one, word_); });
      } else {
        for (Value& word : words) word = out_.bitcast(word, part);
        out_.run_if(is_inside, [&] { out_.store(out_.build(run, words), pointer, bytes); });
      }
    }
    for (size_t i = 0; i < in_order.size(); ++i) fragment_.words[word_at(i)] = in_order[i];
    return true;
  }

  /// An element of 4 or 6 bits, from the one or two bytes that hold it.
  Value load_narrow(const Site& site) {
    const Value bit = bit_offset(site.by_lane, site.fixed);
    const auto byte = [&](Value at) {
      return out_.resize(out_.load(out_.integer(8), byte_at(at), 1), 32);
    };
    Value bytes = byte(bit);
    if (8 % bits_ != 0) {
      bytes = out_.apply(bit_or, bytes, out_.apply(shl, byte(out_.apply(add, bit, bits_ - 1)), 8));
    }
    const Value shifted = out_.apply(shr, bytes, out_.apply(rem, out_.resize(bit, 32), 8));
    return out_.resize(out_.apply(rem, shifted, 1 << bits_), 8);
  }

  /// Other lanes may be writing the rest of those bytes.
  void store_narrow(const Site& site, Value element) {
    const Value bit = bit_offset(site.by_lane, site.fixed);
    const Value shift = out_.apply(rem, out_.resize(bit, 32), 8);
    const Value kept = out_.apply(bit_xor, out_.apply(shl, out_.i32((1 << bits_) - 1), shift), -1);
    const Value given = out_.apply(shl, out_.resize(element, 32), shift);
    for (int byte = 0; byte < (8 % bits_ == 0 ? 1 : 2); ++byte) {
      const Value pointer = byte_at(out_.apply(add, bit, byte * (bits_ - 1)));
      out_.update_byte(bit_and, pointer, out_.apply(shr, kept, 8 * byte));
      out_.update_byte(bit_or, pointer, out_.apply(shr, given, 8 * byte));
    }
  }

  void move_elements() {
    const Tile& tile = held().tile;
    const Type scalar = out_.scalar(tile.element);
    const Coordinates bounds = limits();
    Values elements = loads_ ? Values(held().slots(), out_.zero(scalar)) : unpack(out_, fragment_);
    const std::vector<Site> all = sites(out_, held());
    for (size_t slot = 0; slot < all.size(); ++slot) {
      const Site& site = all[slot];
      if (site.is_padding(tile)) continue;
      const Value is_inside = site.is_within(out_, bounds);
      const auto at = bits_ < 8 ? std::nullopt : std::optional(address(site.by_lane, site.fixed));
      if (loads_) {
        elements[slot] = out_.when(is_inside, scalar, [&] {
          return at ? out_.load(scalar, *at, bits_ / 8) : load_narrow(site);
        });
      } else {
        out_.run_if(is_inside, [&] {
          at ? out_.store(elements[slot], *at, bits_ / 8) : store_narrow(site, elements[slot]);
        });
      }
    }
    if (loads_) fragment_ = pack(out_, held(), elements);
  }

  Emitter& out_;
  Fragment fragment_;
  const Window& window_;
  std::span<const Form* const> movers_;
  bool loads_;
  int bits_;
  Type word_;
  Major major_;
  Coordinates lanes_;  ///< the last that `address` was given, which most calls repeat
  Value lanes_start_;
  int64_t alignment_bits_;  ///< of the start of every row in memory
};

}  // namespace

Fragment load(Emitter& out, const Distribution& distribution, const Window& window,
              std::span<const Form* const> movers) {
  return Transfer(out, {distribution}, window, movers).run();
}

std::optional<AlignmentTest> alignment_test(Emitter& out, const Distribution& distribution,
                                            const Window& window,
                                            std::span<const Form* const> movers) {
  return Transfer(out, {distribution}, window, movers).alignment_test();
}

Values transpose_words(Emitter& out, llvm::ArrayRef<Value> words, Type result,
                       std::span<const Form* const> movers) {
  const Form& form = *transposer_among(movers);
  Values turned;
  for (const Value word : words)
    turned.push_back(execute(out, form, {{"a", word}}, result).front());
  return turned;
}

Fragment load_as_known(Emitter& out, const Distribution& distribution, const Window& window,
                       std::span<const Form* const> movers) {
  return Transfer(out, {distribution}, window, movers).run_as_known();
}

void store(Emitter& out, const Fragment& fragment, const Window& window,
           std::span<const Form* const> movers) {
  Transfer(out, fragment, window, movers).run();
}

}  // namespace warpmat::tile
