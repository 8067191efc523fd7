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
using Doubles = double __attribute__((vector_size(128)));
using Longs = int64_t __attribute__((vector_size(128)));

/// Columns that are computed side by side, to share the loads of A and to hide latency.
constexpr int abreast = 4;

// Exponents that stand for a zero, which takes no part in alignment, and for an infinity or a NaN.
constexpr int of_zero = -4000, of_special = 8000;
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

[[gnu::always_inline]] inline Floats powers_of_two(Ints exponents) {
  return same_bits<Floats>((exponents + 127) << 23);
}

[[gnu::always_inline]] inline Ints exponents_of(Floats values, int least) {
  const Ints magnitudes = same_bits<Ints>(values) & 0x7fff'ffff;
  const Ints exponents = larger((magnitudes >> 23) - 127, Ints{} + least);
  return magnitudes == 0 ? Ints{} + of_zero : exponents == 128 ? Ints{} + of_special : exponents;
}

[[gnu::always_inline]] inline Floats decoded(const uint32_t* words, const Format& format) {
  std::array<float, panel_rows> values;
#pragma omp simd
  for (int i = 0; i < panel_rows; ++i) values[i] = format.decode(words[i]);
  return same_bits<Floats>(values);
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

/// NVIDIA's fused step. Exponents have 16 bits, so that one operation adds those of two k.
class Fused {
 public:
  [[gnu::always_inline]] Fused(const Product& product, const Panels& panels)
      : product_(product), in_halves_(product.numerics.summation == Summation::fused_halves) {
    const Format a(product.a), b(product.b);
    const auto least = [&](const Format& format) { return in_halves_ ? -14 : format.min_exponent; };
    for (int k = 0; k < product.k; k += 2) {
      a_[k] = decoded(panels.a + k * panel_rows, a);
      a_[k + 1] = decoded(panels.a + (k + 1) * panel_rows, a);
      a_exponents_[k / 2] = same_bits<Shorts>((exponents_of(a_[k], least(a)) & 0xffff) |
                                              exponents_of(a_[k + 1], least(a)) << 16);
    }
    thread_local std::vector<float> values;
    thread_local std::vector<int16_t> exponents;
    const int count = product.n * product.k;
    b_ = room_for(values, count);
    b_exponents_ = room_for(exponents, count);
    for (int i = 0; i < count; i += panel_rows) {
      using HalfOfShorts = int16_t __attribute__((vector_size(32)));
      const Floats some = decoded(panels.b + i, b);
      const auto narrow = __builtin_convertvector(exponents_of(some, least(b)), HalfOfShorts);
      std::memcpy(b_ + i, &some, sizeof some);
      std::memcpy(b_exponents_ + i, &narrow, sizeof narrow);
    }
  }

  [[gnu::always_inline]] void multiply(const Panels& panels) {
    const Format c(product_.c), d(product_.d);
    const int pairs = std::min(product_.numerics.group, product_.k) / 2;
    for (int col = 0; col < product_.n; col += abreast) {
      uint32_t* const words = panels.c + col * panel_rows;
      Floats given[abreast], sums[abreast];
      for (int j = 0; j < abreast; ++j) {
        given[j] = product_.c == Elem::f32 ? loaded<Floats>(words + j * panel_rows)
                                           : decoded(words + j * panel_rows, c);
        sums[j] = in_halves_ ? Floats{} : given[j];
      }
      unsafe_ = Ints{};
      for (int i = 0; i < (in_halves_ ? 2 : product_.k / 2 / pairs); ++i) {
        const int least = (i == 0 ? c : d).min_exponent;
        step(sums, col, in_halves_ ? Pairs{i, 2, pairs / 2} : Pairs{i * pairs, 1, pairs}, least);
      }
      for (int j = 0; in_halves_ && j < abreast; ++j) {
        sums[j] += given[j];
        unsafe_ |= exponents_of(sums[j], 0) > safe_exponent;
      }

      bool is_unsafe = false;
      for (int row = 0; row < panel_rows; ++row) is_unsafe |= unsafe_[row] != 0;
      if (is_unsafe) {
        one_by_one(product_, panels, col, abreast);
      } else if (product_.d == Elem::f32) {
        std::memcpy(words, sums, sizeof sums);
      } else {
        const auto values = same_bits<std::array<float, abreast * panel_rows>>(sums);
#pragma omp simd
        for (int i = 0; i < abreast * panel_rows; ++i) words[i] = d.encode(values[i]);
      }
    }
  }

 private:
  /// The k of a step, in twos.
  struct Pairs {
    int first, stride, count;
  };

  [[gnu::always_inline]] void step(Floats (&sums)[abreast], int col, Pairs pairs,
                                   int least_of_sum) {
    const int fraction_bits = product_.numerics.fraction_bits;
    const float* const b = b_ + col * product_.k;
    const int16_t* const b_exponents = b_exponents_ + col * product_.k;

    Shorts tops[abreast];
    for (Shorts& top : tops) top = Shorts{} + int16_t{of_zero};
    for (int i = 0, pair = pairs.first; i < pairs.count; ++i, pair += pairs.stride) {
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        int32_t two = 0;
        std::memcpy(&two, b_exponents + j * product_.k + 2 * pair, sizeof two);
        tops[j] = larger<Shorts>(tops[j], a_exponents_[pair] + same_bits<Shorts>(Ints{} + two));
      }
    }

    Ints exponents[abreast], parts[abreast];
    Floats scales[abreast];
    Doubles totals[abreast];
#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j) {
      const Ints both = same_bits<Ints>(tops[j]);
      const Ints top =
          larger(larger<Ints>(both >> 16, both << 16 >> 16), exponents_of(sums[j], least_of_sum));
      unsafe_ |= (top > safe_exponent) | ((top < -safe_exponent) & (top > of_zero / 2));
      exponents[j] = larger(top, Ints{} + std::max(product_.numerics.min_exponent, -safe_exponent));
      scales[j] = powers_of_two(fraction_bits - exponents[j]);
      parts[j] = __builtin_convertvector(sums[j] * scales[j], Ints);
      totals[j] = Doubles{};
    }

    // 32 bits hold the sum of eight terms and the accumulator.
    for (int i = 0, pair = pairs.first; i < pairs.count;) {
      for (const int end = std::min(i + 4, pairs.count); i < end; ++i, pair += pairs.stride) {
#pragma GCC unroll 4
        for (int j = 0; j < abreast; ++j) {
          const float* const two = b + j * product_.k + 2 * pair;
          parts[j] += __builtin_convertvector(a_[2 * pair] * two[0] * scales[j], Ints) +
                      __builtin_convertvector(a_[2 * pair + 1] * two[1] * scales[j], Ints);
        }
      }
#pragma GCC unroll 4
      for (int j = 0; j < abreast; ++j) {
        totals[j] += __builtin_convertvector(parts[j], Doubles);
        parts[j] = Ints{};
      }
    }

#pragma GCC unroll 4
    for (int j = 0; j < abreast; ++j)
      sums[j] = rounded(totals[j], powers_of_two(exponents[j] - fraction_bits));
  }

  [[gnu::always_inline]] Floats rounded(Doubles total, Floats unit) {
    const Longs bits = same_bits<Longs>(total);
    if (product_.d == Elem::f32) {
      const int dropped = 52 - std::min(product_.numerics.fraction_bits, 23);
      return __builtin_convertvector(same_bits<Doubles>(bits & -(int64_t{1} << dropped)), Floats) *
             unit;
    }
    constexpr int64_t dropped = (1 << 29) - 1;
    const Longs odd = (bits | ((bits & dropped) + dropped)) & ~dropped;
    const Floats exact = __builtin_convertvector(same_bits<Doubles>(odd), Floats) * unit;
    // Adding a number whose last place is that of the f16 rounds to it.
    const Floats large = powers_of_two(larger(exponents_of(exact, -14), Ints{} - 14) + 13) * 1.5F;
    const Floats result = (exact + large) - large;
    unsafe_ |= exponents_of(result, 0) > 15;
    return result;
  }

  const Product& product_;
  bool in_halves_;
  Floats a_[longest_k];
  Shorts a_exponents_[longest_k / 2];
  float* b_;
  int16_t* b_exponents_;
  Ints unsafe_;
};

[[gnu::always_inline]] inline void multiply_fused(const Product& product, const Panels& panels) {
  Fused(product, panels).multiply(panels);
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
  const bool is_plain = product.arithmetic.scale_block == 0 && !product.arithmetic.satfinite;
  const bool is_one_group = product.k <= product.numerics.group;
  if (is_plain &&
      (summation == Summation::fused || (summation == Summation::fused_halves && is_one_group))) {
    return run<multiply_fused>(product, panels, vectors);
  }
  one_by_one(product, panels, 0, product.n);
}

}  // namespace warpmat::sim
