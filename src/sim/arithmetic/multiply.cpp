// The common rules again, on a vector of 16 rows. What is out of the ordinary goes to `dot`.
#include <array>
#include <cstring>
#include <vector>

#include "sim/arithmetic/product.h"
#include "sim/machine/vectors.h"

namespace warpmat::sim {
namespace {

using catalog::Summation;

using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Shorts = int16_t __attribute__((vector_size(64)));
using Words = uint32_t __attribute__((vector_size(64)));

/// Columns that are computed side by side, to share the loads of A and to hide latency.
constexpr int abreast = 4;

constexpr int bias = 127;
/// The exponent that stands for a zero, which takes no part in alignment.
constexpr int of_zero = -4000;
/// Within this range of alignment exponents, f32 holds every value that a step computes.
constexpr int safe_exponent = 100;

template <class To, class From>
[[gnu::always_inline]] inline To same_bits(const From& value) {
  return __builtin_bit_cast(To, value);
}

template <class Vector>
[[gnu::always_inline]] inline Vector loaded(const uint32_t* words) {
  Vector vector;
  std::memcpy(&vector, words, sizeof vector);
  return vector;
}

template <class Vector>
[[gnu::always_inline]] inline Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}

[[gnu::always_inline]] inline Floats powers_of_two(Ints biased_exponents) {
  return same_bits<Floats>(biased_exponents << 23);
}

/// With their bias, and at least `least`.
[[gnu::always_inline]] inline Ints exponents_of(Floats values, int least) {
  const Ints magnitudes = same_bits<Ints>(values) & 0x7fff'ffff;
  return magnitudes == 0 ? Ints{} + of_zero : larger(magnitudes >> 23, Ints{} + (least + bias));
}

/// Decodes finite numbers, and notes whether it met any others.
class FiniteDecoder {
 public:
  explicit FiniteDecoder(Elem type) : format_(type) {}

  [[gnu::always_inline]] Floats operator()(const uint32_t* from) {
    const auto words = loaded<Words>(from);
    const Words magnitudes = words >> format_.padding & format_.magnitude_mask;
    largest_ = larger(largest_, magnitudes);
    const Floats values =
        same_bits<Floats>(magnitudes << (23 - format_.fraction_bits)) * format_.rebias;
    return same_bits<Floats>(same_bits<Words>(values) | (words << sign_shift_ & f32_sign));
  }

  [[gnu::always_inline]] Ints met_others() const { return largest_ > format_.largest; }

 private:
  Format format_;
  int sign_shift_ = std::countl_zero(format_.sign_bit << format_.padding);
  Words largest_{};
};

[[gnu::always_inline]] inline bool any_negative(Ints values) {
  int32_t all = 0;
#pragma GCC unroll 16
  for (int i = 0; i < panel_rows; ++i) all |= values[i];
  return all < 0;
}

template <class T>
T* room_for(std::vector<T>& storage, size_t count) {
  if (storage.size() < count + panel_rows) storage.resize(count + panel_rows);
  return storage.data();
}

[[gnu::noinline]] void one_by_one(const Product& product, const Panels& panels, int first_col,
                                  int cols) {
  for (int col = first_col; col < first_col + cols; ++col) {
    for (int row = 0; row < panel_rows; ++row)
      panels.c[col * panel_rows + row] = dot(product, panels, row, col);
  }
}

/// A and B as f32, with their exponents. Those have 16 bits, so that one operation adds two pairs.
struct Factors {
  Floats a[longest_k];
  Shorts a_exponents[longest_k / 2];
  float* b;
  int16_t* b_exponents;  ///< without their bias

  /// Says whether all are finite.
  [[gnu::always_inline]] bool decode(const Product& product, const Panels& panels, bool as_f16) {
    const int k = product.k, count = product.n * k;
    const auto least = [&](Elem type) { return 1 - info(as_f16 ? Elem::f16 : type).bias; };
    const int least_a = least(product.a), least_b = least(product.b);
    const uint32_t *const a_words = panels.a, *const b_words = panels.b;
    FiniteDecoder of_a(product.a), of_b(product.b);
    for (int i = 0; i < k; i += 2) {
      const Floats even = a[i] = of_a(a_words + i * panel_rows),
                   odd = a[i + 1] = of_a(a_words + (i + 1) * panel_rows);
      a_exponents[i / 2] = same_bits<Shorts>((exponents_of(even, least_a) & 0xffff) |
                                             exponents_of(odd, least_a) << 16);
    }
    thread_local std::vector<float> value_room;
    thread_local std::vector<int16_t> exponent_room;
    float* const values = b = room_for(value_room, count);
    int16_t* const exponents = b_exponents = room_for(exponent_room, count);
    for (int i = 0; i < count; i += panel_rows) {
      using HalfOfShorts = int16_t __attribute__((vector_size(32)));
      const Floats some = of_b(b_words + i);
      const auto narrow = __builtin_convertvector(exponents_of(some, least_b) - bias, HalfOfShorts);
      std::memcpy(values + i, &some, sizeof some);
      std::memcpy(exponents + i, &narrow, sizeof narrow);
    }
    return !any_negative(of_a.met_others() | of_b.met_others());
  }
};

/// NVIDIA's fused step, on a few columns of D.
class Columns {
 public:
  /// The k of a step, in twos.
  struct Pairs {
    int first, stride, count;
  };

  [[gnu::always_inline]] Columns(const Product& product, const Factors& factors, int first)
      : factors_(factors),
        b_(factors.b + first * product.k),
        b_exponents_(factors.b_exponents + first * product.k),
        k_(product.k),
        fraction_bits_(product.numerics.fraction_bits),
        least_top_(std::max(product.numerics.min_exponent, -safe_exponent) + bias),
        into_f32_(product.d == Elem::f32) {}

  [[gnu::always_inline]] void step(Pairs pairs, int least_of_sum) {
    Shorts tops[abreast];
#pragma GCC unroll 4
    for (Shorts& top : tops) top = Shorts{} + int16_t{of_zero};
    for (int i = 0, pair = pairs.first; i < pairs.count; ++i, pair += pairs.stride) {
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        int32_t two = 0;
        std::memcpy(&two, b_exponents_ + j * k_ + 2 * pair, sizeof two);
        tops[j] =
            larger<Shorts>(tops[j], factors_.a_exponents[pair] + same_bits<Shorts>(Ints{} + two));
      }
    }

    Ints exponents[abreast], totals[abreast];
    Floats scales[abreast];
#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j) {
      const Ints both = same_bits<Ints>(tops[j]);
      const Ints top =
          larger(larger<Ints>(both >> 16, both << 16 >> 16), exponents_of(sums[j], least_of_sum));
      highest_ = larger(highest_, top);
      lowest_ = larger(lowest_, same_bits<Words>(of_zero / 2 - top));  // wraps unless all are zero
      exponents[j] = larger(top, Ints{} + least_top_);
      scales[j] = powers_of_two(fraction_bits_ + 2 * bias - exponents[j]);
      totals[j] = __builtin_convertvector(sums[j] * scales[j], Ints);
    }

    // 32 bits always hold eight terms and the accumulator, and nearly always the rest too.
    add_terms(totals, scales, {pairs.first, pairs.stride, std::min(pairs.count, 4)});
    for (int done = 4; done < pairs.count; done += 4) {
      Ints more[abreast] = {};
      add_terms(more, scales, {pairs.first + done * pairs.stride, pairs.stride, 4});
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        const auto total = same_bits<Ints>(same_bits<Words>(totals[j]) + same_bits<Words>(more[j]));
        overflows_ |= (total ^ totals[j]) & (total ^ more[j]);
        totals[j] = total;
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j)
      sums[j] = rounded(totals[j], powers_of_two(exponents[j] - fraction_bits_));
  }

  /// An IEEE addition. For an f16 result, rounding to f32 first does no harm.
  [[gnu::always_inline]] void add(int j, Floats c) {
    sums[j] += c;
    highest_ = larger(highest_, exponents_of(sums[j], 0));
  }

  /// Whether every value stayed in the range for which this is right.
  [[gnu::always_inline]] bool is_right() const {
    const Ints too_low = lowest_ > static_cast<uint32_t>(of_zero / 2 - (bias - safe_exponent));
    return !any_negative(overflows_ | (bias + safe_exponent - highest_) | too_low);
  }

  Floats sums[abreast];

 private:
  [[gnu::always_inline]] void add_terms(Ints (&totals)[abreast], const Floats (&scales)[abreast],
                                        Pairs pairs) const {
    for (int i = 0, pair = pairs.first; i < pairs.count; ++i, pair += pairs.stride) {
      const Floats even = factors_.a[2 * pair], odd = factors_.a[2 * pair + 1];
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        const float* const b = b_ + j * k_ + 2 * pair;
        totals[j] += __builtin_convertvector(even * b[0] * scales[j], Ints) +
                     __builtin_convertvector(odd * b[1] * scales[j], Ints);
      }
    }
  }

  [[gnu::always_inline]] Floats rounded(Ints total, Floats unit) {
    const auto magnitude = same_bits<Words>(total < 0 ? -total : total);
    // With the bit below the 24th cleared, rounding to nearest truncates.
    const auto truncated =
        __builtin_convertvector(same_bits<Ints>(magnitude & ~(magnitude >> 24)), Floats);
    const Words bits = same_bits<Words>(truncated) | (same_bits<Words>(total) & f32_sign);
    if (into_f32_) return same_bits<Floats>(bits & ~0U << std::max(23 - fraction_bits_, 0)) * unit;

    const auto is_inexact =
        same_bits<Words>(__builtin_convertvector(same_bits<Floats>(bits), Ints) != total);
    const Floats odd = same_bits<Floats>(bits | (is_inexact & 1)) * unit;
    // Adding a number whose last place is that of the f16 rounds to it.
    const Floats large =
        powers_of_two(larger(exponents_of(odd, -14), Ints{} + (bias - 14)) + 13) * 1.5F;
    const Floats result = (odd + large) - large;
    overflows_ |= bias + 15 - exponents_of(result, 0);
    return result;
  }

  const Factors& factors_;
  const float* b_;
  const int16_t* b_exponents_;
  int k_, fraction_bits_, least_top_;
  bool into_f32_;
  Ints highest_{}, overflows_{};
  Words lowest_{};
};

template <class Convert>
[[gnu::always_inline]] inline Words each_word(Words words, Convert convert) {
  auto all = same_bits<std::array<uint32_t, panel_rows>>(words);
#pragma omp simd
  for (int i = 0; i < panel_rows; ++i) all[i] = convert(all[i]);
  return same_bits<Words>(all);
}

[[gnu::always_inline]] inline void multiply_fused(const Product& given, const Panels& panels) {
  const Product product = given;  // which no store can then change
  const bool in_halves = product.numerics.summation == Summation::fused_halves;
  Factors factors;
  if (!factors.decode(product, panels, in_halves)) return one_by_one(given, panels, 0, product.n);

  static constexpr Format half(Elem::f16);
  const int pairs = std::min(product.numerics.group, product.k) / 2;
  for (int col = 0; col < product.n; col += abreast) {
    uint32_t* const words = panels.c + col * panel_rows;
    const auto c = [&](int j) __attribute__((always_inline)) {
      const auto bits = loaded<Words>(words + j * panel_rows);
      return same_bits<Floats>(product.c == Elem::f32 ? bits : each_word(bits, [](uint32_t word) {
        return as_bits(half.decode(word));
      }));
    };
    Columns columns(product, factors, col);
#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j) columns.sums[j] = in_halves ? Floats{} : c(j);
    for (int i = 0; in_halves ? i < 2 : 2 * i * pairs < product.k; ++i) {
      columns.step(
          in_halves ? Columns::Pairs{i, 2, pairs / 2} : Columns::Pairs{i * pairs, 1, pairs},
          (i == 0 ? product.c : product.d) == Elem::f16 ? half.min_exponent : 1 - bias);
    }
    if (in_halves) {
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) columns.add(j, c(j));
    }
    if (!columns.is_right()) {
      one_by_one(given, panels, col, abreast);
      continue;
    }
#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j) {
      auto d = same_bits<Words>(columns.sums[j]);
      if (product.d != Elem::f32)
        d = each_word(d, [](uint32_t word) { return half.encode(as_float(word)); });
      std::memcpy(words + j * panel_rows, &d, sizeof d);
    }
  }
}

[[gnu::always_inline]] inline void multiply_integers(const Product& product, const Panels& panels) {
  const auto extended = [](auto words, Elem type) {
    const int above = 32 - bits(type);
    return info(type).kind == ElemKind::signed_int ? words << above >> above
                                                   : words & ((1 << bits(type)) - 1);
  };
  Ints a[longest_k];
  for (int k = 0; k < product.k; ++k)
    a[k] = extended(loaded<Ints>(panels.a + k * panel_rows), product.a);
  const bool is_xor = product.arithmetic.product == catalog::Product::xor_popc;
  for (int col = 0; col < product.n; ++col) {
    Ints sums{};
    for (int k = 0; k < product.k; ++k) {
      const int32_t b = extended(static_cast<int32_t>(panels.b[col * product.k + k]), product.b);
      sums += is_xor ? a[k] ^ b : a[k] * b;
    }
    uint32_t* const c = panels.c + col * panel_rows;
    for (int row = 0; row < panel_rows; ++row) {
      const int64_t sum = int64_t{static_cast<int32_t>(c[row])} + sums[row];
      c[row] = product.arithmetic.satfinite ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
    }
  }
}

[[gnu::always_inline]] inline void multiply_doubles(const Product& product, const Panels& panels) {
  const auto *a = reinterpret_cast<const double*>(panels.a),
             *b = reinterpret_cast<const double*>(panels.b);
  for (int col = 0; col < product.n; ++col) {
    double* const c = reinterpret_cast<double*>(panels.c) + col * panel_rows;
    for (int k = 0; k < product.k; ++k) {
#pragma omp simd
      for (int row = 0; row < panel_rows; ++row)
        c[row] = std::fma(a[k * panel_rows + row], b[col * product.k + k], c[row]);
    }
  }
}

template <auto body>
void run(const Product& product, const Panels& panels, HostVectors vectors) {
  compiled_for<body, const Product&, const Panels&>(vectors)(product, panels);
}

}  // namespace

void multiply(const Product& product, const Panels& panels, HostVectors vectors) {
  const Summation summation = product.numerics.summation;
  if (summation == Summation::integer) return run<multiply_integers>(product, panels, vectors);
  if (product.a == Elem::f64) {
    set_host_rounding(product.arithmetic.rounding);
    run<multiply_doubles>(product, panels, vectors);
    return set_host_rounding(Rounding::rn);
  }
  const bool is_scaled = product.arithmetic.scale_block > 0;
  const bool has_several_halves =
      summation == Summation::fused_halves && product.k > product.numerics.group;
  if (product.arithmetic.satfinite || has_several_halves || summation == Summation::f32_chain) {
    return one_by_one(product, panels, 0, product.n);
  }
  if (summation == Summation::fused_halves || (summation == Summation::fused && !is_scaled)) {
    return run<multiply_fused>(product, panels, vectors);
  }
  if (!multiply_mild(product, panels, vectors)) multiply_wide(product, panels, vectors);
}

}  // namespace warpmat::sim
