// The rules of catalog/numerics.h, one element at a time. A double holds every product exactly, and
// every sum of aligned terms.
#include <array>
#include <limits>
#include <span>
#include <vector>

#include "sim/arithmetic/product.h"

namespace warpmat::sim {
namespace {

using catalog::Numerics;
using catalog::Summation;

/// A number with the exponent by which it is aligned. A product's is the sum of its factors'.
struct Term {
  double value = 0;
  int exponent = 0;

  Term operator*(Term other) const { return {value * other.value, exponent + other.exponent}; }
};

int exponent_of(double value) {
  return static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023;
}

Term term_of(double value, int min_exponent) {
  return {value, std::isfinite(value) ? std::max(exponent_of(value), min_exponent) : 0};
}

int min_exponent_of(Elem type) { return 1 - info(type).bias; }

double toward_zero(double value) { return std::trunc(value); }
double downward(double value) { return std::floor(value); }
double to_nearest(double value) { return std::nearbyint(value); }

/// Rounds to a multiple of 2^exponent.
double on_grid(double value, int exponent, double (*round)(double)) {
  return round(value * power_of_two(-exponent)) * power_of_two(exponent);
}

/// Rounds to a number of `type` that has at most `most_bits` of fraction.
double in_format(double value, Elem type, double (*round)(double), int most_bits = 23) {
  if (!std::isfinite(value)) return value;
  const int fraction_bits = std::min(info(type).fraction_bits, most_bits);
  value = on_grid(value, term_of(value, min_exponent_of(type)).exponent - fraction_bits, round);
  return exponent_of(value) > info(type).bias ? value * INFINITY : value;
}

/// The sum as IEEE 754 has it, which settles infinities and NaNs under every rule.
double plain_sum(std::span<const Term> terms, double sum = 0) {
  for (const Term& term : terms) sum += term.value;
  return sum;
}

int top_exponent(std::span<const Term> terms, int least = Numerics::no_limit / 2) {
  for (const Term& term : terms) least = term.value != 0 ? std::max(least, term.exponent) : least;
  return least;
}

double truncated_sum(std::span<const Term> terms, int exponent) {
  double sum = 0;
  for (const Term& term : terms) sum += on_grid(term.value, exponent, toward_zero);
  return sum;
}

double fused_step(std::span<const Term> products, Term c, const Numerics& rule, Elem d) {
  if (const double sum = plain_sum(products, c.value); !std::isfinite(sum)) return sum;
  const int grid = std::max(top_exponent(products, top_exponent({&c, 1})), rule.min_exponent) -
                   rule.fraction_bits;
  const double sum = truncated_sum(products, grid) + truncated_sum({&c, 1}, grid);
  const double result = d == Elem::f32 ? in_format(sum, d, toward_zero, rule.fraction_bits)
                                       : in_format(sum, d, to_nearest);
  return result == 0 ? 0 : result;
}

/// The terms at which `k / run` is even or odd.
std::vector<Term> every_other(std::span<const Term> terms, size_t run, size_t parity) {
  std::vector<Term> chosen;
  for (size_t k = 0; k < terms.size(); ++k) {
    if (k / run % 2 == parity) chosen.push_back(terms[k]);
  }
  return chosen;
}

double fused_halves(std::span<const Term> products, Term c, const Numerics& rule, Elem d) {
  const double first = fused_step(every_other(products, 2, 0), {}, rule, d);
  const double both =
      fused_step(every_other(products, 2, 1), term_of(first, min_exponent_of(d)), rule, d);
  return in_format(sum_to_odd(both, c.value), d, to_nearest);
}

/// The exact sum, rounded to odd. Shewchuk's expansion: parts that do not overlap, smallest first.
double exact_sum(std::span<const Term> terms, double c) {
  if (const double sum = plain_sum(terms, c); !std::isfinite(sum)) return sum;
  std::array<double, 64> parts;  // more than the range of the products can fill
  size_t count = 0;
  const auto add = [&](double value) {
    size_t kept = 0;
    for (size_t i = 0; i < count; ++i) {
      const double sum = value + parts[i], from_part = sum - value;
      const double error = (value - (sum - from_part)) + (parts[i] - from_part);
      if (error != 0 && kept + 1 < parts.size()) parts[kept++] = error;
      value = sum;
    }
    parts[kept] = value;
    count = kept + 1;
  };
  add(c);
  for (const Term& term : terms) add(term.value);
  double sum = parts[0];
  for (size_t i = 1; i < count; ++i) sum = sum_to_odd(parts[i], sum);
  return sum;
}

float flushed(double value) {
  const auto rounded = static_cast<float>(value);
  return std::fpclassify(rounded) == FP_SUBNORMAL ? rounded * 0 : rounded;
}

float tree_sum(std::span<const Term> terms) {
  if (terms.size() == 1) return flushed(terms[0].value);
  return flushed(tree_sum(terms.first(terms.size() / 2)) +
                 tree_sum(terms.subspan(terms.size() / 2)));
}

double two_stages(std::span<Term> products, Term c, bool by_parity) {
  constexpr int kept = 24, kept_of_products = 31;
  for (Term& product : products) product.value *= exponent_of(product.value) >= 128 ? INFINITY : 1;
  if (const double sum = plain_sum(products, c.value); !std::isfinite(sum)) return sum;
  const int top = top_exponent(products);
  double sum = truncated_sum(products, top - kept);
  if (by_parity) {
    sum = 0;
    for (const size_t parity : {0, 1}) {
      const std::vector<Term> half = every_other(products, 1, parity);
      sum += on_grid(truncated_sum(half, top_exponent(half) - kept), top - kept, downward);
    }
  }
  const int exponent = top_exponent({&c, 1}, top);
  if (by_parity && c.exponent < exponent - kept - 1) c.value = 0;
  return static_cast<float>(on_grid(sum, exponent - kept_of_products, downward) +
                            on_grid(c.value, exponent - kept, downward));
}

/// Adds one group of products to `c`.
double step(std::span<Term> products, Term c, const Numerics& rule, Elem d) {
  switch (rule.summation) {
    case Summation::fused_halves: return fused_halves(products, c, rule, d);
    case Summation::fma_chain:
    case Summation::exact: return in_format(exact_sum(products, c.value), d, to_nearest);
    case Summation::flushed_tree: return flushed(tree_sum(products) + flushed(c.value));
    case Summation::two_stage: return two_stages(products, c, false);
    case Summation::two_stage_by_parity: return two_stages(products, c, true);
    default: return fused_step(products, c, rule, d);
  }
}

int64_t integer_of(uint32_t word, Elem type) {
  const int above = 32 - bits(type);
  if (info(type).kind == ElemKind::signed_int) return static_cast<int32_t>(word << above) >> above;
  return word << above >> above;
}

uint32_t integer_dot(const Product& product, const Panels& panels, int row, int col) {
  int64_t sum = static_cast<int32_t>(panels.c[col * panel_rows + row]);
  for (int k = 0; k < product.k; ++k) {
    const int64_t a = integer_of(panels.a[k * panel_rows + row], product.a);
    const int64_t b = integer_of(panels.b[col * product.k + k], product.b);
    sum += product.arithmetic.product == catalog::Product::xor_popc ? a ^ b : a * b;
  }
  return product.arithmetic.satfinite ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum;
}

/// The products of a row and a column, scaled.
std::span<Term> products_of(const Product& product, const Panels& panels, int row, int col,
                            std::span<Term> room) {
  const Summation summation = product.numerics.summation;
  const auto reader = [&](Elem type) {
    const Format format(type);
    const int least =
        summation == Summation::fused_halves ? min_exponent_of(Elem::f16) : format.min_exponent;
    return [=](uint32_t word) {
      const float value = format.decode(word);
      const bool is_flushed =
          summation == Summation::flushed_tree && exponent_of(value) < least && value != 0;
      return term_of(is_flushed ? 0 : value, least);
    };
  };
  const auto a = reader(product.a), b = reader(product.b);
  for (int k = 0; k < product.k; ++k) {
    const bool is_stored = panels.stored == nullptr || panels.stored[k * panel_rows + row] != 0;
    room[k] =
        is_stored ? a(panels.a[k * panel_rows + row]) * b(panels.b[col * product.k + k]) : Term{};
  }
  const int block = product.arithmetic.scale_block;
  if (block == 0) return room.first(product.k);

  const auto scale_a = reader(product.scale_a), scale_b = reader(product.scale_b);
  const int run = summation == Summation::fused_runs ? product.numerics.group / 4 : 1;
  for (int k = 0; k < product.k; k += run) {
    const Term unscaled = run == 1 ? room[k] : Term{plain_sum(room.subspan(k, run)), 0};
    room[k / run] = unscaled * scale_a(panels.scale_a[k / block * panel_rows + row]) *
                    scale_b(panels.scale_b[(col * product.k + k) / block]);
  }
  return room.first(product.k / run);
}

}  // namespace

uint32_t dot(const Product& product, const Panels& panels, int row, int col) {
  const Numerics& rule = product.numerics;
  if (rule.summation == Summation::integer) return integer_dot(product, panels, row, col);
  thread_local std::array<Term, longest_k> room;
  std::span<Term> products = products_of(product, panels, row, col, room);
  Term sum = term_of(Format(product.c).decode(panels.c[col * panel_rows + row]),
                     min_exponent_of(product.c));

  if (rule.summation == Summation::f32_chain) {
    auto chain = static_cast<float>(products[0].value);
    for (const Term& term : products.subspan(1)) chain += static_cast<float>(term.value);
    sum.value = chain + static_cast<float>(sum.value);
  } else {
    while (!products.empty()) {
      const size_t count = std::min<size_t>(rule.group, products.size());
      sum = term_of(step(products.first(count), sum, rule, product.d), min_exponent_of(product.d));
      products = products.subspan(count);
    }
  }
  auto result = static_cast<float>(sum.value);
  if (product.arithmetic.satfinite) {
    const float largest = product.d == Elem::f16 ? 65504 : std::numeric_limits<float>::max();
    result = std::isnan(result) ? 0 : std::clamp(result, -largest, largest);
  }
  if (product.d != Elem::f32) return Format(product.d).encode(result);
  return std::isnan(result) ? f32_nan : as_bits(result);
}

}  // namespace warpmat::sim
