// AMD's rules once more, for factors that are neither huge nor tiny. Their products are exact in
// f32, and nothing overflows or is subnormal, so all 16 rows go at once with few tests.
#include <array>
#include <cstring>
#include <memory>

#include "sim/arithmetic/on_grid.h"
#include "sim/arithmetic/product.h"
#include "sim/machine/vectors.h"

namespace warpmat::sim {
namespace {

using catalog::Summation;
using Floats = float __attribute__((vector_size(4 * panel_rows)));
using Ints = int32_t __attribute__((vector_size(4 * panel_rows)));
using Doubles = double __attribute__((vector_size(8 * panel_rows)));

constexpr int abreast = 4;  // columns, so that one's chain of sums does not keep the host waiting
constexpr int most_elements = 32 * longest_k;

/// The numbers of an operand, each with the power of two by which it is aligned.
struct Factor {
  alignas(64) std::array<float, most_elements> values, sizes;
  float largest, least_size;  ///< the latter of those that are not zero

  /// Says whether they are mild.
  [[gnu::always_inline]] bool decode(const uint32_t* words, int count, Elem type, bool flushes) {
    const Format format(type);
    const uint32_t normal = as_bits(static_cast<float>(power_of_two(format.min_exponent)));
    uint32_t high = 0, low = f32_infinity;
#pragma omp simd reduction(max : high) reduction(min : low)
    for (int i = 0; i < count; ++i) {
      const float value = format.decode(words[i]);
      const uint32_t magnitude = as_bits(value) & ~f32_sign;
      const uint32_t size = std::max(magnitude & f32_infinity, normal);
      values[i] = flushes && magnitude != 0 && magnitude < normal ? 0 : value;
      sizes[i] = magnitude == 0 ? 0 : as_float(size);
      high = std::max(high, magnitude);
      low = std::min(low, magnitude == 0 ? f32_infinity : size);
    }
    largest = as_float(high);
    least_size = as_float(low);
    return largest < 0x1p40F && least_size > 0x1p-40F;
  }

  /// How many times its last place the largest is.
  double range(Elem type) const {
    return largest / least_size * power_of_two(info(type).fraction_bits);
  }
};

[[gnu::always_inline]] inline Floats rows_at(const float* first) {
  Floats rows;
  std::memcpy(&rows, first, sizeof rows);
  return rows;
}
[[gnu::always_inline]] inline Doubles wide(auto numbers) {
  return __builtin_convertvector(numbers, Doubles);
}
[[gnu::always_inline]] inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }
[[gnu::always_inline]] inline Floats size_of(Floats numbers) {
  return __builtin_bit_cast(Floats, __builtin_bit_cast(Ints, numbers) & int32_t{f32_infinity});
}

/// The products of one column that are added in one step.
struct Group {
  const Factor &a, &b;
  int k, in_b, count;

  [[gnu::always_inline]] Floats left(int i) const {
    return rows_at(&a.values[(k + i) * panel_rows]);
  }
  [[gnu::always_inline]] Floats product(int i) const { return left(i) * b.values[in_b + i]; }

  [[gnu::always_inline]] Floats tree_sum(Floats c) const {
    const Floats first = product(0) + product(1);
    return (count == 2 ? first : first + (product(2) + product(3))) + c;
  }

  [[gnu::always_inline]] Floats exact_sum(Floats c) const {
    Doubles sum = wide(product(0));
    for (int i = 1; i < count; ++i) sum += wide(product(i));
    auto totals = __builtin_bit_cast(std::array<double, panel_rows>, sum);
    const auto others = __builtin_bit_cast(std::array<double, panel_rows>, wide(c));
#pragma omp simd
    for (int row = 0; row < panel_rows; ++row) totals[row] = sum_to_odd(totals[row], others[row]);
    return __builtin_convertvector(__builtin_bit_cast(Doubles, totals), Floats);
  }

  [[gnu::always_inline]] Floats two_stages(Floats c) const {
    Floats top = Floats{} + 0x1p-100F;
    for (int i = 0; i < count; ++i)
      top = larger(top, rows_at(&a.sizes[(k + i) * panel_rows]) * b.sizes[in_b + i]);
    const Floats per_unit = 0x1p24F / top;
    Ints units{};
    for (int i = 0; i < count; ++i) units += __builtin_convertvector(product(i) * per_unit, Ints);
    const Doubles highest = wide(larger(top, size_of(c)));
    return __builtin_convertvector(
        on_grid<Toward::below>(wide(units) * wide(top * 0x1p-24F), highest * 0x1p-31) +
            on_grid<Toward::below>(wide(c), highest * 0x1p-24),
        Floats);
  }
};

template <Summation summation>
[[gnu::always_inline]] inline void multiply_columns(const Product& product, const Panels& panels,
                                                    const Factor& a, const Factor& b) {
  const int depth = product.k, count = product.numerics.group;
  for (int col = 0; col < product.n; col += abreast) {
    uint32_t* const words = panels.c + col * panel_rows;
    Floats sums[abreast];
    std::memcpy(sums, words, sizeof sums);
    for (Floats& sum : sums) {
      const Floats magnitude = larger(sum, -sum);
      sum = sum == 0 || (magnitude > 0x1p-70F && magnitude < 0x1p100F) ? sum : Floats{} + NAN;
    }
    for (int k = 0; k < depth; k += count) {
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        const Group group{a, b, k, (col + j) * depth + k, count};
        sums[j] = summation == Summation::flushed_tree ? group.tree_sum(sums[j])
                  : summation == Summation::exact      ? group.exact_sum(sums[j])
                                                       : group.two_stages(sums[j]);
      }
    }
    auto results = __builtin_bit_cast(std::array<uint32_t, abreast * panel_rows>, sums);
    // The sign of a zero may depend on where A stores nothing.
    const auto is_unsure = [](uint32_t bits) {
      return (bits & f32_infinity) == f32_infinity || bits == f32_sign;
    };
    uint32_t unsure = 0;
#pragma omp simd reduction(| : unsure)
    for (const uint32_t bits : results) unsure |= is_unsure(bits) ? 1 : 0;
    for (int i = 0; unsure != 0 && i < abreast * panel_rows; ++i) {
      if (is_unsure(results[i]))
        results[i] = dot(product, panels, i % panel_rows, col + i / panel_rows);
    }
    std::memcpy(words, &results, sizeof results);
  }
}

[[gnu::always_inline]] inline void try_mild(const Product& product, const Panels& panels,
                                            bool& is_done) {
  struct Both {
    Factor a, b;
  };
  thread_local const auto kept = std::make_unique_for_overwrite<Both>();
  auto& [a, b] = *kept;
  const Summation summation = product.numerics.summation;
  const bool flushes = summation == Summation::flushed_tree;
  is_done = a.decode(panels.a, product.k * panel_rows, product.a, flushes) &&
            b.decode(panels.b, product.n * product.k, product.b, flushes) &&
            (summation != Summation::exact ||
             a.range(product.a) * b.range(product.b) * product.numerics.group < 0x1p53);
  if (!is_done) return;
  if (flushes) return multiply_columns<Summation::flushed_tree>(product, panels, a, b);
  if (summation == Summation::exact)
    return multiply_columns<Summation::exact>(product, panels, a, b);
  multiply_columns<Summation::two_stage>(product, panels, a, b);
}

}  // namespace

bool multiply_mild(const Product& product, const Panels& panels, HostVectors vectors) {
  bool is_done = false;
  if (one_of(product.numerics.summation, Summation::flushed_tree, Summation::exact,
             Summation::two_stage) &&
      product.arithmetic.scale_block == 0 && product.c == Elem::f32 && product.d == Elem::f32 &&
      product.k % product.numerics.group == 0 && product.n * product.k <= most_elements) {
    compiled_for<try_mild, const Product&, const Panels&, bool&>(vectors)(product, panels, is_done);
  }
  return is_done;
}

}  // namespace warpmat::sim
