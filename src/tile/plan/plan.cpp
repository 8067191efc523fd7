#include "tile/plan/plan.h"

#include <algorithm>
#include <tuple>

#include "catalog/catalog.h"
#include "catalog/query.h"
#include "support/error.h"
#include "tile/plan/reorder.h"

namespace warpmat::tile {
namespace {

using catalog::Form;
using catalog::Major;
using catalog::Meaning;
using catalog::ProductTypes;

/// The types with which an instruction can do the job, the closest first.
std::vector<ProductTypes> stand_ins(ProductTypes wanted) {
  std::vector<ProductTypes> all{wanted};
  const auto [a, b, d] = wanted;
  if (a == Elem::f32 && b == Elem::f32) all.push_back({Elem::tf32, Elem::tf32, d});
  if (is_int(a) && is_int(b) && std::max(bits(a), bits(b)) <= 8) {
    all.push_back({Elem::s8, Elem::s8, d});
  }
  if (rounds_from(d, Elem::f32)) {
    std::ranges::copy(stand_ins({a, b, Elem::f32}), std::back_inserter(all));
  }
  return all;
}

/// Throws the catalogue's account of who has such a product, or the most common that stands in.
[[noreturn]] void explain_lack(ProductTypes wanted, const Target& target, std::string_view family) {
  const bool is_exact_f32 = wanted.a == Elem::f32 && vendor_of(target.chip) == Vendor::amd;
  if (is_exact_f32) {
    wanted.d = Elem::f32;
  } else {
    wanted = stand_ins(wanted).back();
  }
  const Form& form = catalog::best_product(wanted.a, wanted.b, wanted.d, target, family);
  fail({}, "tiles cannot use {}, the best that {} has in the family {}; try another family",
       form.name, target.chip, form.family);
}

const catalog::Operand& operand_of(const Form& product, Role role) {
  return *product.find(role == Role::acc ? "d" : name_of(role));
}

/// How an opaque operand of a product must have been loaded.
Major major_of(const Form& product, Role role) {
  const bool by_columns = role == Role::a ? product.name.find(".col.row.") != std::string::npos ||
                                                product.name.find(".col.col.") != std::string::npos
                                          : product.name.find(".col.m") != std::string::npos;
  return role != Role::acc && by_columns ? Major::col : Major::row;
}

/// Whether a tile can pass from the one to the other without leaving its lanes.
bool share_lanes(const Distribution& one, const Distribution& other) {
  return one.opaque_load == other.opaque_load && one.layout.lane == other.layout.lane;
}

}  // namespace

std::optional<Elem> sum_type(Elem a, Elem b) {
  thread_local std::map<std::pair<Elem, Elem>, std::optional<Elem>> known;
  const auto [entry, is_new] = known.try_emplace({a, b});
  if (!is_new) return entry->second;
  for (const Elem d : {Elem::f32, Elem::s32, Elem::f64}) {
    for (const ProductTypes types : stand_ins({a, b, d})) {
      const auto computes = [&](const Form& form) {
        return form.meaning == Meaning::matmul_add && catalog::holds(form.matrix("a"), types.a) &&
               catalog::holds(form.matrix("b"), types.b) &&
               catalog::holds(*form.find("d"), types.d);
      };
      if (std::ranges::any_of(catalog::all_forms(), computes)) return entry->second = d;
    }
  }
  return std::nullopt;
}

const Form* transposer_among(std::span<const Form* const> movers) {
  const auto found = std::ranges::find(movers, Meaning::transpose, &Form::meaning);
  return found != movers.end() ? *found : nullptr;
}

void Plan::note_load(const Tile& tile, Major major) {
  row_major_lead_[tile] += major == Major::row ? 1 : -1;
}

void Plan::relate(const Tile& one, const Tile& other) {
  const auto [first, last] = relatives_.equal_range(one);
  if (std::any_of(first, last, [&](const auto& pair) { return pair.second == other; })) return;
  relatives_.emplace(one, other);
  relatives_.emplace(other, one);
}

const Recipe& Plan::multiply(const Tile& a, const Tile& b, const Tile& c) {
  const Operands tiles{a, b, c};
  if (const auto found = recipes_.find(tiles); found != recipes_.end()) return found->second;
  std::optional<Recipe> recipe = best_recipe(tiles);
  if (!recipe) explain_lack({a.element, b.element, c.element}, target_, family_);
  if (may_reorder_) reorder(*recipe, b);
  distributions_.try_emplace(a, recipe->a.adapted_to(a));
  distributions_.try_emplace(b, recipe->b.adapted_to(b));
  distributions_.try_emplace(c, recipe->c.adapted_to(c));
  return recipes_.emplace(tiles, *recipe).first->second;
}

const Distribution& Plan::distribution(const Tile& tile) {
  if (const auto found = distributions_.find(tile); found != distributions_.end()) {
    return found->second;
  }
  const Distribution* relative = distribution_of_relative(tile);
  const Distribution model = relative != nullptr ? *relative : distribute_alone(tile);
  return distributions_.emplace(tile, model.adapted_to(tile)).first->second;
}

void Plan::restart() {
  may_reorder_ = false;
  row_major_lead_.clear();
  relatives_.clear();
  recipes_.clear();
  distributions_.clear();
}

std::span<const Form* const> Plan::movers() {
  if (!movers_) {
    movers_.emplace();
    for (const Form& form : catalog::all_forms()) {
      using enum Meaning;
      if (one_of(form.meaning, load_tile, store_tile, load_rows, store_rows, transpose) &&
          form.runs_on(target_)) {
        movers_->push_back(&form);
      }
    }
  }
  return *movers_;
}

std::span<const Form* const> Plan::products(Elem a, Elem b, Elem d) {
  const auto [entry, is_new] = products_.try_emplace({a, b, d});
  if (is_new) entry->second = catalog::products(a, b, d, target_, family_);
  return entry->second;
}

std::vector<Recipe> Plan::candidates(const Operands& tiles) {
  const auto& [a, b, c] = tiles;
  const auto holding = [](Tile tile, Elem element) {
    tile.element = element == Elem::tf32 ? Elem::f32 : element;
    return tile;
  };
  std::vector<Recipe> found;
  for (const ProductTypes types : stand_ins({a.element, b.element, c.element})) {
    for (const Form* form : products(types.a, types.b, types.d)) {
      if (form->shape.blocks > 1 || form->intrinsics.empty()) continue;
      const bool is_opaque = !form->matrix("a").layout.specified;
      if (is_opaque && !found.empty() && !found.front().a.is_opaque()) break;
      found.push_back({form, distribute(*form, holding(a, types.a)),
                       distribute(*form, holding(b, types.b)),
                       distribute(*form, holding(c, types.d))});
    }
    if (!found.empty()) break;
  }
  return found;
}

std::optional<Recipe> Plan::best_recipe(const Operands& tiles) {
  const auto cost = [&](const Recipe& recipe) {
    int exchanges = 0, awkward_loads = 0;
    for (const Tile& tile : tiles) {
      const Distribution& taken = tile.role == Role::a   ? recipe.a
                                  : tile.role == Role::b ? recipe.b
                                                         : recipe.c;
      const auto held = distributions_.find(tile);
      exchanges += held != distributions_.end() && !share_lanes(held->second, taken);
      if (taken.is_opaque()) {
        const Major usual = row_major_lead_[tile] < 0 ? Major::col : Major::row;
        awkward_loads += taken.opaque_load->memory.major != usual;
      }
    }
    const auto [m, n, k, blocks] = recipe.form->shape;
    return std::tuple(exchanges, awkward_loads,
                      recipe.c.pieces() * recipe.a.grid().col * m * n * k);
  };
  const std::vector<Recipe> all = candidates(tiles);
  if (all.empty()) return std::nullopt;
  return *std::ranges::min_element(all, {}, cost);
}

void Plan::reorder(Recipe& recipe, const Tile& b) {
  const Form* transposer = transposer_among(movers());
  if (row_major_lead_[b] < 0) {
    reorder_k(recipe);
  } else if (row_major_lead_[b] > 0 && transposer != nullptr &&
             transposed_by(*transposer, recipe.b)) {
    reorder_columns(recipe);
  }
}

Distribution Plan::distribute(const Form& form, const Tile& tile) {
  const catalog::Operand& operand = operand_of(form, tile.role);
  Distribution result = Distribution::like(operand, tile);
  if (operand.layout.specified) return result;
  result.opaque_load = *std::ranges::find_if(movers(), [&](const Form* load) {
    return load->meaning == Meaning::load_tile && load->shape == form.shape &&
           load->memory.major == major_of(form, tile.role) &&
           load->result()->type == operand.type && load->result()->layout == operand.layout;
  });
  return result;
}

/// A tile that meets no product is laid out for one that it could meet or, failing that, of f16.
Distribution Plan::distribute_alone(const Tile& tile) {
  const Elem own = tile.element;
  const Elem input = tile.role != Role::acc || own == Elem::f64 ? own
                     : is_int(own)                              ? Elem::s8
                                                                : Elem::f16;
  const Elem sum = tile.role == Role::acc ? own : sum_type(own, own).value_or(own);
  const int m = tile.role == Role::b ? 16 : tile.rows, n = tile.role == Role::a ? 16 : tile.cols;
  const int k = tile.role == Role::a ? tile.cols : tile.role == Role::b ? tile.rows : 16;
  const auto product_of = [&](Elem in, Elem out) {
    return Operands{Tile{m, k, in, Role::a}, {k, n, in, Role::b}, {m, n, out, Role::acc}};
  };
  std::optional<Recipe> recipe = best_recipe(product_of(input, sum));
  if (!recipe) recipe = best_recipe(product_of(Elem::f16, Elem::f32));
  if (!recipe) explain_lack({Elem::f16, Elem::f16, Elem::f32}, target_, family_);
  return tile.role == Role::a ? recipe->a : tile.role == Role::b ? recipe->b : recipe->c;
}

const Distribution* Plan::distribution_of_relative(const Tile& tile) const {
  std::vector<Tile> reached{tile};
  for (size_t i = 0; i < reached.size(); ++i) {
    if (const auto found = distributions_.find(reached[i]); found != distributions_.end()) {
      return &found->second;
    }
    for (auto [next, last] = relatives_.equal_range(reached[i]); next != last; ++next) {
      if (std::ranges::count(reached, next->second) == 0) reached.push_back(next->second);
    }
  }
  return nullptr;
}

}  // namespace warpmat::tile
