// AMD's rules and the scaled products again, on a vector of 8 rows in doubles. An element for which
// that is not enough becomes a NaN, and whatever is not finite goes to `dot`.
#include <array>
#include <cstring>
#include <vector>

#include "sim/arithmetic/on_grid.h"
#include "sim/arithmetic/product.h"
#include "sim/machine/vectors.h"

namespace warpmat::sim {
namespace {

using catalog::Numerics;
using catalog::Summation;

constexpr int abreast = 8;
using Doubles = double __attribute__((vector_size(8 * abreast)));
using Longs = int64_t __attribute__((vector_size(8 * abreast)));
using Floats = float __attribute__((vector_size(4 * abreast)));

constexpr int64_t exponent_mask = int64_t{0x7ff} << 52;
constexpr double least_size = 0x1p-500;

/// Numbers, each with the power of two by which it is aligned. That of a zero is zero.
struct Terms {
  Doubles value, size;
};

[[gnu::always_inline]] inline Doubles larger(Doubles a, Doubles b) { return a > b ? a : b; }

[[gnu::always_inline]] inline Terms terms_of(Doubles value, double least) {
  const auto power = __builtin_bit_cast(Doubles, __builtin_bit_cast(Longs, value) & exponent_mask);
  return {value, value == 0 ? Doubles{} : larger(power, Doubles{} + least)};
}

[[gnu::always_inline]] inline Doubles as_f32(Doubles value) {
  return __builtin_convertvector(__builtin_convertvector(value, Floats), Doubles);
}

[[gnu::always_inline]] inline Doubles flushed(Doubles value) {
  value = as_f32(value);
  return larger(value, -value) < 0x1p-126 ? value * 0 : value;
}

/// Every `stride`th of some terms.
struct Group {
  const Terms* first;
  int count, stride = 1;

  [[gnu::always_inline]] Doubles top(Doubles least = Doubles{} + least_size) const {
    for (int i = 0; i < count; i += stride) least = larger(least, first[i].size);
    return least;
  }

  [[gnu::always_inline]] Doubles truncated_sum(Doubles unit) const {
    Doubles sum{};
    for (int i = 0; i < count; i += stride) sum += on_grid<Toward::zero>(first[i].value, unit);
    return sum;
  }
};

[[gnu::always_inline]] inline Doubles exact_sum(Group products, Doubles sum) {
  Longs is_inexact{};
  for (int i = 0; i < products.count; ++i) {
    const Doubles term = products.first[i].value, next = sum + term;
    is_inexact |= (next - sum != term) | (next - term != sum);
    sum = next;
  }
  return is_inexact != 0 ? Doubles{} + NAN : sum;
}

[[gnu::always_inline]] inline Doubles tree_sum(Group products, Doubles c) {
  const auto pair = [&](int i) __attribute__((always_inline)) {
    return flushed(flushed(products.first[i].value) + flushed(products.first[i + 1].value));
  };
  return flushed((products.count == 2 ? pair(0) : flushed(pair(0) + pair(2))) + flushed(c));
}

[[gnu::always_inline]] inline Doubles two_stages(Group products, Terms c, bool by_parity) {
  const Doubles top = products.top(), highest = larger(top, c.size);
  Doubles sum = top < 0x1p126 ? Doubles{} : Doubles{} + NAN;
  for (int first = 0; first <= (by_parity ? 1 : 0); ++first) {
    const Group part{products.first + first, products.count - first, by_parity ? 2 : 1};
    sum += on_grid<Toward::below>(part.truncated_sum((by_parity ? part.top() : top) * 0x1p-24),
                                  top * 0x1p-24);
  }
  if (by_parity) c.value = c.size < highest * 0x1p-25 ? c.value * 0 : c.value;
  return on_grid<Toward::below>(sum, highest * 0x1p-31) +
         on_grid<Toward::below>(c.value, highest * 0x1p-24);
}

/// Adds one group of products to `c`, and rounds to the type of D.
[[gnu::always_inline]] inline Doubles step(Group products, Terms c, const Numerics& rule,
                                           const Format& d) {
  const auto unit_of = [&](Doubles value, int bits) __attribute__((always_inline)) {
    return larger(terms_of(value, 0).size, Doubles{} + power_of_two(d.min_exponent)) *
           power_of_two(-bits);
  };
  switch (rule.summation) {
    case Summation::flushed_tree: return tree_sum(products, c.value);
    case Summation::two_stage: return as_f32(two_stages(products, c, false));
    case Summation::two_stage_by_parity: return as_f32(two_stages(products, c, true));
    case Summation::fma_chain:
    case Summation::exact: {
      const Doubles sum = exact_sum(products, c.value);
      const Doubles result = on_grid<Toward::nearest>(sum, unit_of(sum, d.fraction_bits));
      return result == 0 ? sum * 0 : as_f32(result);
    }
    default:
      const Doubles least =
          larger(c.size, Doubles{} + std::max(power_of_two(rule.min_exponent), least_size));
      const Doubles unit = products.top(least) * power_of_two(-rule.fraction_bits);
      const Doubles sum = products.truncated_sum(unit) + on_grid<Toward::zero>(c.value, unit);
      return as_f32(on_grid<Toward::zero>(sum, unit_of(sum, std::min(rule.fraction_bits, 23))));
  }
}

[[gnu::always_inline]] inline Terms read(const uint32_t* words, const Format& format,
                                         bool flushes) {
  std::array<float, abreast> numbers;
#pragma omp simd
  for (int i = 0; i < abreast; ++i) numbers[i] = format.decode(words[i]);
  Doubles value = __builtin_convertvector(__builtin_bit_cast(Floats, numbers), Doubles);
  const double least = power_of_two(format.min_exponent);
  if (flushes) value = larger(value, -value) < least && value != 0 ? Doubles{} : value;
  return terms_of(value, least);
}

/// An operand, decoded in the order of its words.
class Decoded {
 public:
  [[gnu::always_inline]] void decode(const uint32_t* words, int count, Elem type,
                                     bool flushes = false) {
    const Format format(type);
    values_.resize(count + abreast);
    sizes_.resize(count + abreast);
    for (int i = 0; i < count; i += abreast) {
      const Terms some = read(words + i, format, flushes);
      std::memcpy(&values_[i], &some.value, sizeof some.value);
      std::memcpy(&sizes_[i], &some.size, sizeof some.size);
    }
  }

  /// The rows from `first` on, times element `index` of `other`.
  [[gnu::always_inline]] Terms times(int first, const Decoded& other, int index) const {
    Terms rows;
    std::memcpy(&rows.value, &values_[first], sizeof rows.value);
    std::memcpy(&rows.size, &sizes_[first], sizeof rows.size);
    return {rows.value * other.values_[index], rows.size * other.sizes_[index]};
  }

 private:
  std::vector<double> values_, sizes_;
};

struct Operands {
  Decoded a, b, scale_a, scale_b;

  /// The scaled products of some rows and a column.
  [[gnu::always_inline]] Group products(const Product& product, int row, int col,
                                        Terms* room) const {
    const int count = product.k, block = product.arithmetic.scale_block;
    for (int k = 0; k < count; ++k) room[k] = a.times(k * panel_rows + row, b, col * count + k);
    if (block == 0) return {room, count};
    const int run =
        product.numerics.summation == Summation::fused_runs ? product.numerics.group / 4 : 1;
    for (int k = 0, kept = 0; k < count; k += run, ++kept) {
      Terms term = room[k];
      for (int i = 1; i < run; ++i) term.value += room[k + i].value;
      if (run > 1) term.size = term.value == 0 ? Doubles{} : Doubles{} + 1;
      const Terms scale =
          scale_a.times(k / block * panel_rows + row, scale_b, (col * count + k) / block);
      room[kept] = {term.value * scale.value, term.size * scale.size};
    }
    return {room, count / run};
  }
};

[[gnu::always_inline]] inline void multiply_rows(const Product& given, const Panels& panels) {
  const Product product = given;  // which no store can then change
  const Numerics& rule = product.numerics;
  thread_local Operands kept;
  Operands& operands = kept;
  const bool flushes = rule.summation == Summation::flushed_tree;
  operands.a.decode(panels.a, product.k * panel_rows, product.a, flushes);
  operands.b.decode(panels.b, product.n * product.k, product.b, flushes);
  if (const int block = product.arithmetic.scale_block; block > 0) {
    operands.scale_a.decode(panels.scale_a, product.k / block * panel_rows, product.scale_a);
    operands.scale_b.decode(panels.scale_b, product.n * product.k / block, product.scale_b);
  }

  const Format c(product.c), d(product.d);
  const double largest = d.decode(d.largest);
  Terms room[longest_k];
  for (int at = 0; at < product.n * panel_rows; at += abreast) {
    const int row = at % panel_rows, col = at / panel_rows;
    const Group all = operands.products(product, row, col, room);
    Terms sum = read(panels.c + at, c, false);
    for (int done = 0; done < all.count; done += rule.group) {
      const Doubles value =
          step({all.first + done, std::min(rule.group, all.count - done)}, sum, rule, d);
      sum = terms_of(larger(value, -value) <= largest ? value : Doubles{} + NAN,
                     power_of_two(d.min_exponent));
    }
    const auto results =
        __builtin_bit_cast(std::array<float, abreast>, __builtin_convertvector(sum.value, Floats));
    for (int i = 0; i < abreast; ++i) {
      // The sign of a zero may depend on where A stores nothing.
      const bool is_unsure = std::isnan(results[i]) || as_bits(results[i]) == f32_sign;
      panels.c[at + i] = is_unsure                ? dot(given, panels, row + i, col)
                         : product.d == Elem::f32 ? as_bits(results[i])
                                                  : d.encode(results[i]);
    }
  }
}

}  // namespace

void multiply_wide(const Product& product, const Panels& panels, HostVectors vectors) {
  compiled_for<multiply_rows, const Product&, const Panels&>(vectors)(product, panels);
}

}  // namespace warpmat::sim
