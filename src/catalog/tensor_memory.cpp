#include "catalog/tensor_memory.h"

#include "catalog/families/nvidia.h"

namespace warpmat::catalog {
namespace {

using namespace nvidia;

int rows_per_block(const TensorProduct& p) { return p.shape.m / p.arithmetic.cta_group; }

/// 64 rows take half of each warp's 32 lanes, unless the product spreads N over the other lanes.
bool leaves_lanes_idle(const TensorProduct& p) {
  return rows_per_block(p) == 64 &&
         (p.arithmetic.cta_group == 2 ? p.arithmetic.sparse : !p.weight_stationary);
}

/// Into how many parts N is split, side by side across the lanes.
int parts_of_n(const TensorProduct& p) {
  return leaves_lanes_idle(p) ? 1 : 128 / rows_per_block(p);
}

/// The lanes of a matrix with M rows. `first_16` are those of its first 16 rows, and the lanes that
/// the rows leave over step along `spare`.
Digits row_lanes(const TensorProduct& p, Digits first_16, Dim spare, int spare_step) {
  const int rows = rows_per_block(p);
  if (leaves_lanes_idle(p)) first_16.push_back({unused, 2});
  first_16.push_back(digit(row, rows / 16, 16));
  first_16.push_back(digit(spare, parts_of_n(p), spare_step));
  first_16.push_back(digit(row, p.arithmetic.cta_group, rows));
  return first_16;
}

Layout accumulator(const TensorProduct& p) {
  const int cols = p.shape.n / parts_of_n(p);
  return {.lane = row_lanes(p, {{row, 16}}, col, cols),
          .slot = {digit(col, cols, 1)},
          .slot_bits = 32,
          .value_bits = 32};
}

Layout input(const TensorProduct& p) {
  const int group = p.arithmetic.sparse ? sparse_group(p.input_bits) : 1;
  const auto slot_bits = static_cast<uint8_t>(p.input_bits * std::max(1, group / 2));
  return in_groups({.lane = row_lanes(p, {{row, 16}}, copy, 1),
                    .slot = {digit(col, p.shape.k / group, 1)},
                    .slot_bits = slot_bits,
                    .value_bits = slot_bits},
                   group);
}

Layout metadata(const TensorProduct& p) {
  const Layout wide{.lane = row_lanes(p, {{row, 8}, {col, 2, 4}}, copy, 1),
                    .slot = {{col, 4}, {row, 2, 8}}};
  const Layout narrow{.lane = row_lanes(p, {{row, 16}}, copy, 1), .slot = {{col, 16}}};
  Layout layout = in_groups(p.input_bits >= 16 ? wide : narrow, sparse_group(p.input_bits));
  layout.slot_bits = layout.value_bits = 4;
  return layout;
}

/// Each warp's lanes have all the factors that it needs: those of 32 rows of A, or columns of B, in
/// one column of tensor memory. With a K of 96 they are some of the next twelve bytes.
Layout factors(const TensorProduct& p, bool of_a) {
  const Dim outer = of_a ? row : col;
  const int count = p.shape.k / p.arithmetic.scale_block;
  const int parts = of_a ? 1 : parts_of_n(p);
  const int extent = of_a ? rows_per_block(p) : p.shape.n / parts;
  const Dim inner = of_a ? col : row;
  const Digits slots = p.shape.k == 96
                           ? Digits{digit(inner, 4, 1), digit(outer, (extent + 127) / 128 * 4, 32),
                                    digit(inner, 3, 4)}
                           : Digits{digit(inner, count, 1), digit(selector, 4 / count, count),
                                    digit(outer, (extent + 31) / 32, 32)};
  return {.lane = {{outer, 32},
                   digit(copy, 4 / parts, 1),
                   digit(outer, parts, extent),
                   digit(of_a ? row : copy, p.arithmetic.cta_group, extent)},
          .slot = slots,
          .slot_bits = 8,
          .value_bits = 8,
          // No source says where the second half of N starts if the first does not fill its lanes.
          .specified = parts == 1 || extent % 32 == 0};
}

}  // namespace

Layout tensor_layout(std::string_view operand, const TensorProduct& product) {
  if (operand == "d") return accumulator(product);
  if (operand == "a") return input(product);
  if (operand == "meta") return metadata(product);
  return factors(product, operand == "scale_a");
}

Layout tensor_layout(std::string_view operand, const Form& form, Shape shape) {
  const int dense_k = form.arithmetic.sparse ? form.shape.k / 2 : form.shape.k;
  return tensor_layout(operand, {.shape = shape,
                                 .arithmetic = form.arithmetic,
                                 .input_bits = 256 / dense_k,
                                 .weight_stationary = form.find("zero_columns") != nullptr});
}

}  // namespace warpmat::catalog
