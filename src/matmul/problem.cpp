#include "matmul/problem.h"

#include <algorithm>

namespace warpmat::matmul {
namespace {

constexpr long largest_factor = 1L << 20;
/// A tensor map's strides are below 2^40 bytes.
constexpr long longest_stride = (1L << 37) - 1;

class Assumptions {
 public:
  void is_one(Number& number) {
    if (number.is_known()) return;
    add({number.argument, 1, 1});
    number = {{1}};
  }

  void is_multiple(Number& number, long factor, long least) {
    if (number.is_known()) return;
    add({number.argument, least, longest_stride, factor});
    number.assumed_factor = std::max(number.assumed_factor, factor);
  }

  std::vector<Condition> conditions;

 private:
  void add(const Condition& condition) {
    const auto same = std::ranges::find(conditions, condition.argument, &Condition::argument);
    if (same == conditions.end()) return conditions.push_back(condition);
    *same = {condition.argument, std::max(same->least, condition.least),
             std::min(same->most, condition.most),
             std::max(same->multiple_of, condition.multiple_of)};
  }
};

}  // namespace

long Number::factor() const {
  if (!is_known()) return assumed_factor;
  const long limited = value | largest_factor;
  return limited & -limited;
}

Major View::major() const {
  if (stride[cols].is(1)) return Major::row;
  if (stride[rows].is(1) || stride[cols].is(0)) return Major::col;
  // Of two strides that come at run time, the later one is the usual one to be 1.
  return stride[rows].argument > stride[cols].argument && !stride[cols].is_known() ? Major::col
                                                                                   : Major::row;
}

int View::alignment() const {
  if (!stride[inner()].is(1)) return element_bytes();
  long elements = offset.factor();
  for (const Axis axis : all_axes) {
    if (axis != inner()) elements = std::min(elements, stride[axis].factor());
  }
  return static_cast<int>(std::min<long>(widest_access, elements * element_bytes()));
}

bool Epilogue::is_long() const {
  constexpr size_t few = 12;
  return steps.size() > few || std::ranges::any_of(steps, [](const Step& step) {
           return step.name.starts_with("math.") || step.name.starts_with("arith.div") ||
                  (step.type && is_float(*step.type) && bits(*step.type) == 8);
         });
}

int Problem::run_length(const View& view) const {
  return static_cast<int>(
      std::min<long>(view.alignment() / view.element_bytes(), size[view.inner()].factor()));
}

std::vector<Condition> assume_aligned(Problem& problem) {
  std::vector<View*> views{&problem.a, &problem.b};
  for (View& input : problem.epilogue.inputs) views.push_back(&input);
  for (Output& output : problem.epilogue.outputs) views.push_back(&output.view);

  Assumptions assume;
  for (View* view : views) {
    const Axis inner = view->inner();
    const long run = widest_access / view->element_bytes();
    assume.is_one(view->stride[inner]);
    if (!view->stride[inner].is(1)) continue;
    assume.is_multiple(view->offset, run, 0);
    assume.is_multiple(problem.size[inner], run, 0);
    for (const Axis axis : all_axes) {
      if (axis != inner) assume.is_multiple(view->stride[axis], run, 1);
    }
  }
  // A tensor map cannot be empty.
  assume.is_multiple(problem.size[Axis::k], 1, 1);
  return assume.conditions;
}

View partial_sums(const Problem& problem, int pointer) {
  View view{.pointer = pointer, .element = problem.sum};
  long stride = 1;
  for (const Axis axis : {Axis::n, Axis::m, Axis::batch, Axis::split}) {
    view.stride[axis] = {{stride}};
    stride *= problem.size[axis].value;
  }
  if (problem.size[Axis::batch].is(1)) view.stride[Axis::batch] = {};
  return view;
}

}  // namespace warpmat::matmul
