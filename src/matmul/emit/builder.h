#pragma once

#include <string>

#include "matmul/plan/unit.h"
#include "tile/emit/fragment.h"

namespace warpmat::matmul {

using tile::Distribution;
using tile::Fragment;
using tile::Position;
using tile::Type;
using tile::Value;
using tile::Values;

/// An integer in the kernel. Arithmetic on it writes code, and folds constants. Division is
/// unsigned, and `<` is signed.
class Int {
 public:
  Int() = default;
  Int(tile::Emitter& out, Value value) : out_(&out), value_(value) {}

  operator Value() const { return value_; }
  explicit operator bool() const { return static_cast<bool>(value_); }

  Int operator+(const auto& other) const { return apply(tile::Binary::add, other); }
  Int operator-(const auto& other) const { return *this + other * -1; }
  Int operator*(const auto& other) const { return apply(tile::Binary::mul, other); }
  Int operator/(const auto& other) const { return apply(tile::Binary::div, other); }
  Int operator%(const auto& other) const { return apply(tile::Binary::rem, other); }
  Int operator&(const auto& other) const { return apply(tile::Binary::bit_and, other); }
  Int operator^(const auto& other) const { return apply(tile::Binary::bit_xor, other); }
  Int operator<(const auto& other) const { return apply(tile::Binary::less, other); }
  Int is(const auto& other) const { return apply(tile::Binary::equal, other); }

  /// Of a condition.
  Int pick(Int if_true, Int if_false) const;
  Int in_bits(int bits) const { return {*out_, out_->resize(value_, bits)}; }
  std::optional<int64_t> known() const { return out_->known(value_); }

 private:
  Int apply(tile::Binary op, Int other) const;
  Int apply(tile::Binary op, int64_t other) const;

  tile::Emitter* out_ = nullptr;
  Value value_;
};

/// Writes the body of one kernel.
class Builder : public tile::Emitter {
 public:
  /// Adds the kernel to `module`. Its arguments are those that `KernelLaunch` describes.
  static Builder for_kernel(mlir::Operation* module, const Product& product,
                            const KernelLaunch& launch, bool has_workspace, const Target& target,
                            mlir::Location where);

  Int of(Value value) { return {*this, value}; }
  Int number(int64_t value) { return of(i32(value)); }
  /// As an i64.
  Int number(const Number& number);
  Value argument(int index);
  Value tensor_map(int index);

  Int thread();
  Int block();
  Int blocks();
  /// The start of shared memory, aligned for any swizzle.
  Value shared();
  /// The same as a number, which is how PTX's asynchronous instructions take it.
  Int shared_address();

  enum class Unroll : uint8_t { never, as_ptxas_likes };
  using Body = llvm::function_ref<Values(Int counter, const Values& carried)>;
  Values loop(Int first, Int end, Int step, const Values& carried, Body body,
              Unroll unroll = Unroll::never);
  /// A loop that runs at least once. No other way leads past it, so what it carries is never
  /// copied.
  Values repeat(Int first, Int end, Values carried, Body body);
  void branch(Value condition, llvm::function_ref<void()> if_true,
              llvm::function_ref<void()> if_false);

  /// An op that has no attributes.
  Value op(std::string_view name, const Values& operands, Type result);
  /// Of floats or integers.
  Value add(Value left, Value right);
  Value multiply_add(Value a, Value b, Value c);
  /// Of floats, and false for a NaN.
  Value is_above(Value left, Value right);
  Value broadcast(Value scalar, int count);
  /// A copy of an op on numbers that works on vectors of `count`, which are typed as the llvm
  /// dialect types them.
  Value elementwise(mlir::Operation* op, const Values& operands, int count);

  /// Inline PTX that may touch memory, in which `$N` counts the `results` and then the `inputs`.
  /// The `updated` come before both, and are replaced with their new values.
  Values ptx(const std::string& text, const Values& inputs = {}, llvm::ArrayRef<Type> results = {},
             llvm::MutableArrayRef<Value> updated = {});

 private:
  Builder(mlir::Operation* function, const Target& target, int first_map);

  Value launch_value(std::string_view nvidia, std::string_view amd);

  mlir::Operation* function_;
  int first_map_;
  Value thread_, shared_;
};

}  // namespace warpmat::matmul
