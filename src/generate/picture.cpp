#include "generate/picture.h"

#include "catalog/tensor_memory.h"
#include "support/error.h"

namespace warpmat::generate {
namespace {

using namespace catalog;

std::vector<Place> shared_places(const Form& form, const Operand& operand, const View& view) {
  const bool is_b = operand.name == "b_desc";
  const int k = is_b ? operand.rows : operand.cols;
  // Each block of a pair holds its half of A and of B.
  const int mn = (is_b ? view.shape.n : view.shape.m) /
                 (form.meaning == Meaning::tensor_matmul ? form.arithmetic.cta_group : 1);
  const int slot_bits = form.meaning == Meaning::tensor_copy ? 8 : bits(operand.type);
  const SharedMatrix matrix = packed_matrix(mn, k, slot_bits, view.swizzle, view.transposed);

  std::vector<Place> all;
  for (int row = 0; row < (is_b ? k : mn); ++row) {
    for (int col = 0; col < (is_b ? mn : k); ++col) {
      const auto bit = static_cast<int>(
          matrix.bit_address(is_b ? col : row, is_b ? row : col, bits(operand.type), slot_bits));
      all.push_back({.row = row,
                     .col = col,
                     .reg = bit / 8,
                     .bit_lo = bit % 8,
                     .bit_hi = bit % 8 + bits(operand.type) - 1});
    }
  }
  return all;
}

}  // namespace

Picture picture_of(const Form& form, const Operand& operand, const View& view) {
  const bool varies =
      form.meaning == Meaning::tensor_matmul && operand.kind == OperandKind::tensor_address;
  const Layout layout = varies ? tensor_layout(operand.name, form, view.shape) : operand.layout;
  if (!layout.specified) {
    fail({}, "the layout of {} in {} is unspecified: {}", operand.name, form.name,
         form.family == "wmma"
             ? "PTX leaves wmma's fragments to each chip, and only mma.sync has fixed ones"
             : "the vendor has not published it");
  }
  if (operand.rows == 0)
    refuse("{} of {} is not a matrix, and has no layout", operand.name, form.name);

  Picture picture{.title = formatted("{}: {}", form.name, operand.name)};
  if (operand.kind == OperandKind::descriptor) {
    picture.home = Picture::Home::shared_memory;
    picture.places = shared_places(form, operand, view);
  } else {
    picture.home = operand.kind == OperandKind::fragment  ? Picture::Home::registers
                   : operand.kind == OperandKind::address ? Picture::Home::row_addresses
                                                          : Picture::Home::tensor_memory;
    picture.places = places(form, operand, layout, view.settings);
    if (varies && operand.name == "scale_b")
      std::erase_if(picture.places, [&](const Place& at) { return at.col >= view.shape.n; });
    picture.slot_bits = layout.value_bits < layout.slot_bits && layout.slot_bits == 32
                            ? layout.value_bits
                            : layout.slot_bits;
  }
  picture.signs.resize(picture.places.size());
  for (size_t i = 0; i < picture.places.size() && !view.settings.empty(); ++i) {
    picture.signs[i] = sign_at(operand, picture.places[i], view.settings);
  }
  return picture;
}

}  // namespace warpmat::generate
