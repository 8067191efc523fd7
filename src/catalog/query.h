#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "catalog/form.h"

namespace warpmat::catalog {

/// The types of D = A * B + C, where C has the type of D.
struct ProductTypes {
  Elem a, b, d;

  bool operator==(const ProductTypes&) const = default;
};

/// What to keep of the catalogue. A part that is left unset keeps everything.
struct Filter {
  std::optional<Target> target;
  std::optional<Generation> generation;
  std::string_view family;   ///< "mma", "wgmma", "mfma" and so on
  std::optional<Elem> type;  ///< of any matrix operand
  std::optional<ProductTypes> product;
  std::optional<Meaning> meaning;
  Shape shape;  ///< a dimension of 0 stands for any

  bool operator==(const Filter&) const = default;
};

std::vector<const Form*> select(const Filter& filter);

/// The names of the families, in the catalogue's order.
std::vector<std::string_view> family_names();

bool is_product(const Form& form);

/// Whether an operand can hold elements of `type`. AMD's iu8 holds s8 and u8, for one.
bool holds(const Operand& operand, Elem type);

/// Those of `forms` that compute a plain product, with no sparsity, scaling, saturation or rounding
/// mode. The best comes first: the newest kind of unit, a known layout, then the most work.
std::vector<const Form*> best_first(std::vector<const Form*> forms);

/// The plain products of these types that a warp computes in its registers, best first.
std::vector<const Form*> products(Elem a, Elem b, Elem d, const Target& target,
                                  std::string_view family = {});

/// The first of `products`. If there is none, throws an `Error` that names the chips that have one.
const Form& best_product(Elem a, Elem b, Elem d, const Target& target,
                         std::string_view family = {});

/// The different shapes of `forms` that agree with `partial` in its dimensions that are not 0.
std::vector<Shape> complete_shape(std::span<const Form* const> forms, Shape partial);

}  // namespace warpmat::catalog
