#include "catalog/query.h"

#include <algorithm>
#include <list>
#include <tuple>

#include "catalog/catalog.h"
#include "support/error.h"

namespace warpmat::catalog {
namespace {

bool agrees(Shape shape, Shape partial) {
  const auto fits = [](int size, int wanted) { return wanted == 0 || wanted == size; };
  return fits(shape.m, partial.m) && fits(shape.n, partial.n) && fits(shape.k, partial.k);
}

bool computes(const Form& form, ProductTypes types) {
  if (!is_product(form)) return false;
  if (!holds(form.matrix("a"), types.a) || !holds(form.matrix("b"), types.b)) return false;
  const Operand* c = form.find("c");
  return holds(*form.find("d"), types.d) && (c == nullptr || holds(*c, types.d));
}

bool moves(const Form& form, Elem type) {
  return std::ranges::any_of(form.operands, [&](const Operand& operand) {
    return !one_of(operand.kind, OperandKind::value, OperandKind::immediate) &&
           holds(operand, type);
  });
}

bool passes(const Form& form, const Filter& filter) {
  return (!filter.meaning || form.meaning == *filter.meaning) &&
         (filter.family.empty() || form.family == filter.family) &&
         (!filter.target || form.runs_on(*filter.target)) &&
         (!filter.product || computes(form, *filter.product)) &&
         (!filter.type || moves(form, *filter.type)) &&
         std::ranges::any_of(form.shapes(),
                             [&](Shape shape) { return agrees(shape, filter.shape); });
}

bool is_plain_product(const Form& form) {
  const Arithmetic& how = form.arithmetic;
  return is_product(form) && !how.sparse && how.scale_block == 0 && !how.satfinite &&
         how.rounding == Rounding::rn && form.availability->last == newest_ptx;
}

/// Higher is better. Among equals the catalogue's order holds, which has the plainest name first.
auto merit(const Form& form) {
  const auto [m, n, k, blocks] = form.shape;
  const Layout& a = form.matrix("a").layout;
  return std::tuple(form.meaning, blocks == 1, a.specified, m * n * k, bits(form.find("d")->type),
                    a.slot_bits == a.value_bits, m == n);
}

std::vector<const Form*> warp_products(Filter filter) {
  filter.meaning = Meaning::matmul_add;
  return best_first(select(filter));
}

}  // namespace

bool is_product(const Form& form) {
  return one_of(form.meaning, Meaning::matmul_add, Meaning::async_matmul, Meaning::tensor_matmul);
}

std::vector<const Form*> select(const Filter& filter) {
  // Each compile asks the same few questions, and would read the whole catalogue for each.
  struct Answer {
    std::string family;
    Filter filter;
    std::vector<const Form*> forms;
  };
  constexpr size_t most_answers = 32;
  thread_local std::list<Answer> answers;
  if (const auto known = std::ranges::find(answers, filter, &Answer::filter);
      known != answers.end())
    return known->forms;
  if (answers.size() == most_answers) answers.pop_front();

  const uint64_t chips = filter.generation ? only({*filter.generation}).chips : ~uint64_t{0};
  std::vector<const Form*> kept;
  for (const Form& form : all_forms()) {
    if ((form.availability->chips & chips) != 0 && passes(form, filter)) kept.push_back(&form);
  }
  Answer& answer = answers.emplace_back(Answer{std::string(filter.family), filter, kept});
  answer.filter.family = answer.family;
  return kept;
}

std::vector<std::string_view> family_names() {
  std::vector<std::string_view> names;
  for (const Form& form : all_forms()) {
    if (std::ranges::count(names, form.family) == 0) names.push_back(form.family);
  }
  return names;
}

bool holds(const Operand& operand, Elem type) {
  return operand.type == type || std::ranges::count(operand.run_time_types, type) > 0;
}

std::vector<const Form*> best_first(std::vector<const Form*> forms) {
  std::erase_if(forms, [](const Form* form) { return !is_plain_product(*form); });
  std::ranges::stable_sort(forms, std::greater(), [](const Form* form) { return merit(*form); });
  return forms;
}

std::vector<const Form*> products(Elem a, Elem b, Elem d, const Target& target,
                                  std::string_view family) {
  return warp_products({.target = target, .family = family, .product = ProductTypes{a, b, d}});
}

const Form& best_product(Elem a, Elem b, Elem d, const Target& target, std::string_view family) {
  const std::vector<const Form*> found = products(a, b, d, target, family);
  if (!found.empty()) return *found.front();

  const std::string what = formatted(
      "{} that multiplies {} by {} into {}",
      family.empty() ? "a matrix instruction" : formatted("a form of {}", family), a, b, d);
  const std::vector<const Form*> elsewhere =
      warp_products({.family = family, .product = ProductTypes{a, b, d}});
  if (elsewhere.empty()) fail({}, "no chip has {}", what);
  fail({}, "{}", why_none_runs(what, elsewhere, target));
}

std::vector<Shape> complete_shape(std::span<const Form* const> forms, Shape partial) {
  std::vector<Shape> shapes;
  for (const Form* form : forms) {
    for (const Shape shape : form->shapes()) {
      if (agrees(shape, partial) && std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
    }
  }
  return shapes;
}

}  // namespace warpmat::catalog
