#include "matmul/plan/unit.h"

#include <algorithm>

#include "catalog/catalog.h"
#include "catalog/numerics.h"
#include "support/error.h"

namespace warpmat::matmul {

using catalog::Form;
using catalog::Meaning;

Unit::Unit(const Problem& problem, const Target& chosen, std::string_view only, bool allows_tf32)
    : target(chosen), family(only), types{problem.a.element, problem.b.element, problem.sum} {
  const auto find = [&](Elem a, Elem b) {
    for (const Form* form : catalog::products(a, b, types.d, target, family)) {
      if (form->shape.blocks == 1 && !form->intrinsics.empty()) return in_registers = form, true;
    }
    return false;
  };
  if (allows_tf32 && types.a == Elem::f32 && find(Elem::tf32, Elem::tf32)) {
    types.a = types.b = Elem::tf32;
  } else if (!find(types.a, types.b) && !(is_int(types.a) && find(Elem::s8, Elem::s8)) &&
             bits(types.a) < 32) {
    const Form& best = catalog::best_product(types.a, types.b, types.d, target, family);
    fail({}, "a product cannot use {}, the best that {} has in the family {}", best.name,
         target.chip, best.family);
  }
  has_ldmatrix = in_registers != nullptr && !is_opaque() &&
                 !catalog::select({.target = target, .family = "ldmatrix"}).empty();
  if (!family.empty() || info(target.chip).features == Features::portable) return;
  from_shared_ = catalog::best_first(catalog::select({.target = target, .product = types}));
  std::erase_if(from_shared_, [](const Form* form) {
    return form->meaning != Meaning::async_matmul &&
           (form->arithmetic.cta_group > 1 || form->find("idle_lanes") == nullptr);
  });
}

bool Unit::is_opaque() const {
  return in_registers != nullptr && !in_registers->matrix("a").layout.specified;
}

const Form* Unit::from_shared(int n) const {
  const auto found = std::ranges::find_if(from_shared_, [&](const Form* form) {
    return std::ranges::count(form->shapes(), n, &catalog::Shape::n) > 0;
  });
  return found == from_shared_.end() ? nullptr : *found;
}

bool Unit::loses_bits(const Form& form) const {
  const catalog::Numerics rule = catalog::numerics(form, target.chip, types.a, types.b, types.d);
  return rule.summation == catalog::Summation::fused &&
         rule.fraction_bits < info(Elem::f32).fraction_bits;
}

bool Unit::widens_factors() const {
  return in_registers != nullptr &&
         catalog::numerics(*in_registers, target.chip, types.a, types.b, types.d).summation ==
             catalog::Summation::fused_halves;
}

bool Unit::turns(const View& factor) const {
  const int width = bits(factor.element);
  return factor.inner() != Axis::k &&
         (width == 8 || (width == 16 && !has_ldmatrix && !is_opaque()));
}

int Unit::padding(const View& factor) const {
  const int least = is_opaque() ? 16 : 0;  // wmma cannot read a swizzle
  const bool runs_along_k = factor.inner() == Axis::k;
  if (in_registers == nullptr || bits(factor.element) <= 16) return least;
  // Lanes read single elements from four lines at once, or on AMD from lines that are four apart.
  if (is_nvidia()) return runs_along_k && bits(factor.element) == 32 ? least : 32;
  return runs_along_k ? 0 : 16;
}

bool Unit::copies_asynchronously(const Problem& problem) const {
  const auto suits = [&](const View& factor) {
    return !turns(factor) && problem.run_length(factor) * factor.element_bytes() >= 4;
  };
  return info(target.chip).sm >= 80 && suits(problem.a) && suits(problem.b);
}

std::optional<std::string> why_no_tensor_map(const Problem& problem, const View& view,
                                             std::string_view name) {
  const Axis inner = view.inner(), outer = view.outer();
  if (!view.stride[inner].is(1)) return formatted("neither stride of {} is known to be 1", name);
  // A matrix of one line is given that line's length as its stride.
  const bool has_stride = !view.stride[outer].is(0) ||
                          (problem.size[outer].is(1) &&
                           problem.run_length(view) * view.element_bytes() == widest_access);
  if (view.alignment() < widest_access || !has_stride) {
    return formatted("the {} of {} are not known to be aligned to {} bytes, as TMA needs",
                     view.major() == Major::row ? "rows" : "columns", name, widest_access);
  }
  const auto is_too_long = [&](const Number& stride) {
    return stride.is_known() && stride.value >= (1L << 40) / view.element_bytes();
  };
  if (std::ranges::any_of(view.stride, is_too_long)) {
    return formatted("a stride of {} is too long for TMA", name);
  }
  return std::nullopt;
}

bool stores_by_tma(const Problem& problem, const Schedule& schedule) {
  const View& result = problem.epilogue.outputs.front().view;
  return schedule.splits == 1 && problem.epilogue.outputs.size() == 1 &&
         result.major() == Major::row && schedule.n * result.element_bytes() >= tma_line &&
         problem.run_length(result) * result.element_bytes() == widest_access &&
         !why_no_tensor_map(problem, result, {});
}

}  // namespace warpmat::matmul
