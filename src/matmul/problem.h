#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/form.h"
#include "warpmat/diagnostic.h"
#include "warpmat/product.h"

namespace mlir {
class Operation;
}

namespace warpmat::matmul {

using catalog::Major;

/// What an element's place depends on. `split` numbers the parts into which k is cut.
enum class Axis : uint8_t { batch, m, n, k, split };
inline constexpr std::array all_axes{Axis::batch, Axis::m, Axis::n, Axis::k, Axis::split};

constexpr std::string_view name_of(Axis axis) {
  return std::array{"batch", "m", "n", "k", "split"}[static_cast<size_t>(axis)];
}

template <class T>
struct ByAxis : std::array<T, all_axes.size()> {
  T& operator[](Axis axis) { return this->data()[static_cast<size_t>(axis)]; }
  const T& operator[](Axis axis) const { return this->data()[static_cast<size_t>(axis)]; }
  bool operator==(const ByAxis&) const = default;
};

/// Bytes in the widest access. A buffer is taken to be aligned to it.
inline constexpr int widest_access = 16;

struct Number : Quantity {
  long assumed_factor = 1;

  bool is(long number) const { return is_known() && value == number; }
  /// A power of two that divides it.
  long factor() const;
  bool operator==(const Number&) const = default;
};

/// A matrix in global memory. Distances count elements, and are 0 along an axis that it lacks.
struct View {
  int pointer = 0;  ///< index of the kernel's argument
  Elem element = Elem::f32;
  Number offset;
  ByAxis<Number> stride;
  Axis rows = Axis::m, cols = Axis::n;

  int element_bytes() const { return bits(element) / 8; }
  Major major() const;
  /// The axis along which elements are nearest each other, and the other one.
  Axis inner() const { return major() == Major::row ? cols : rows; }
  Axis outer() const { return major() == Major::row ? rows : cols; }
  /// In bytes, of the start of each line along `inner`. An element's if lines have gaps.
  int alignment() const;
  bool operator==(const View&) const = default;
};

/// One value in the computation of an element of the results.
struct Step {
  enum class Kind : uint8_t { sum, input, index, scalar, op };

  Kind kind = Kind::sum;
  int which = 0;  ///< the input, the axis or the kernel's argument
  mlir::Operation* op = nullptr;
  std::vector<int> operands;  ///< earlier steps
  std::string_view name;      ///< of the op
  std::optional<Elem> type;   ///< of its result, where that is a number format
};

struct Output {
  View view;
  int step = 0;
};

/// What becomes of each sum of products.
struct Epilogue {
  std::vector<View> inputs;
  std::vector<Step> steps;
  std::vector<Output> outputs;

  /// Whether it is so much code that it should be written only once for a tile.
  bool is_long() const;
};

struct Problem {
  Location where;
  ByAxis<Number> size;
  View a, b;
  Elem sum = Elem::f32;
  Epilogue epilogue;

  /// How many elements of a view, at most `widest_access` bytes, one access can move.
  int run_length(const View& view) const;
};

/// Takes the strides and sizes that come at run time to suit the widest accesses, and returns the
/// conditions under which they do.
std::vector<Condition> assume_aligned(Problem& problem);

/// The sums of each of `splits` parts of k, packed at the kernel's argument `pointer`.
View partial_sums(const Problem& problem, int pointer);

}  // namespace warpmat::matmul
