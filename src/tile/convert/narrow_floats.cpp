// Conversions to and from floats of 8, 6 and 4 bits, which LLVM lacks. The chips' own instructions
// for them saturate, or exist on only a few, so they are done on the bits of an f32.
#include <cmath>
#include <limits>

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/IR/TypeUtilities.h>

#include "tile/convert/stages.h"
#include "tile/dialect/dialect.h"

namespace warpmat::tile {

using namespace mlir;

namespace {

constexpr int fraction_of_f32 = 23, bias_of_f32 = 127;
constexpr uint32_t sign_of_f32 = 0x8000'0000, infinity_of_f32 = 0x7f80'0000;

bool is_narrow_float(Type type) {
  const std::optional<Elem> format = format_of(getElementTypeOrSelf(type));
  return format && is_float(*format) && bits(*format) <= 8;
}

/// One conversion, of a scalar or a vector.
class Conversion {
 public:
  Conversion(Operation* op, Type narrow)
      : at_(op->getLoc(), op),
        narrow_(narrow),
        format_(cast<FloatType>(getElementTypeOrSelf(narrow)).getFloatSemantics()),
        width_(APFloat::getSizeInBits(format_)),
        fraction_(APFloat::semanticsPrecision(format_) - 1),
        bias_(1 - APFloat::semanticsMinExponent(format_)) {}

  Value widen(Value value, Type wanted) {
    const Value code = arith::ExtUIOp::create(at_, integers(32), as(value, integers(width_)));
    const Value magnitude = apply<arith::AndIOp>(code, sign() - 1);
    const Value placed = apply<arith::ShLIOp>(magnitude, fraction_of_f32 - fraction_);
    const Value scaled =
        arith::MulFOp::create(at_, as(placed, floats()), power_of_two(bias_of_f32 - bias_));
    // Above the largest number lie infinity and the NaNs, if there are any.
    const Value beyond = apply<arith::OrIOp>(placed, infinity_of_f32);
    Value raw = choose(ugt, magnitude, largest(), beyond, as(scaled, integers(32)));
    raw = arith::OrIOp::create(
        at_, raw, apply<arith::ShLIOp>(apply<arith::AndIOp>(code, sign()), 32 - width_));
    if (!has_negative_zero()) raw = choose(eq, code, sign(), integer(~sign_of_f32), raw);
    return resized(as(raw, floats()), wanted);
  }

  /// To the nearest, and to even in a tie.
  Value narrow(Value value) {
    const Value raw = as(resized(value, floats()), integers(32));
    const Value magnitude = apply<arith::AndIOp>(raw, ~sign_of_f32);
    const int dropped = fraction_of_f32 - fraction_;
    const Value is_odd = apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
    const Value rounded = arith::AddIOp::create(
        at_, apply<arith::AddIOp>(magnitude, (1 << (dropped - 1)) - 1), is_odd);
    const Value normal = apply<arith::SubIOp>(apply<arith::ShRUIOp>(rounded, dropped),
                                              (bias_of_f32 - bias_) << fraction_);
    // Added to this, a subnormal is rounded by the addition and lands in the low bits.
    const Value anchor = power_of_two(1 - bias_ + dropped);
    const Value sum = arith::AddFOp::create(at_, as(magnitude, floats()), anchor);
    const Value subnormal =
        arith::SubIOp::create(at_, as(sum, integers(32)), as(anchor, integers(32)));
    Value code =
        choose(ult, magnitude, (bias_of_f32 + 1 - bias_) << fraction_of_f32, subnormal, normal);
    code = choose(ugt, code, largest(), integer(code_of(std::numeric_limits<float>::max())), code);
    if (APFloat::semanticsHasNaN(format_)) {
      code = choose(ugt, magnitude, infinity_of_f32, integer(code_of(NAN)), code);
    }
    const Value its_sign =
        apply<arith::ShRUIOp>(apply<arith::AndIOp>(raw, sign_of_f32), 32 - width_);
    const Value with_sign = arith::OrIOp::create(at_, code, its_sign);
    code = has_negative_zero() ? with_sign : choose(eq, code, 0, code, with_sign);
    return as(arith::TruncIOp::create(at_, integers(width_), code), narrow_);
  }

 private:
  using enum arith::CmpIPredicate;

  uint32_t sign() const { return 1U << (width_ - 1); }
  uint32_t largest() const { return APFloat::getLargest(format_).bitcastToAPInt().getZExtValue(); }
  bool has_negative_zero() const {
    return APFloat::getZero(format_, /*Negative=*/true).isNegative();
  }
  uint32_t code_of(float number) const {
    APFloat converted(number);
    bool is_inexact = false;
    converted.convert(format_, APFloat::rmNearestTiesToEven, &is_inexact);
    return converted.bitcastToAPInt().getZExtValue();
  }

  Type shaped(Type element) const {
    auto vector = dyn_cast<VectorType>(narrow_);
    return vector ? vector.clone(element) : element;
  }
  Type integers(int width) { return shaped(at_.getIntegerType(width)); }
  Type floats() { return shaped(at_.getF32Type()); }
  Value as(Value value, Type type) { return arith::BitcastOp::create(at_, type, value); }

  Value constant(TypedAttr number) {
    const auto vector = dyn_cast<VectorType>(shaped(number.getType()));
    return arith::ConstantOp::create(
        at_, vector ? TypedAttr(DenseElementsAttr::get(vector, number)) : number);
  }
  Value integer(uint32_t number) {
    return constant(at_.getI32IntegerAttr(static_cast<int32_t>(number)));
  }
  Value power_of_two(int exponent) {
    return constant(at_.getF32FloatAttr(std::ldexp(1.0F, exponent)));
  }

  template <class Op>
  Value apply(Value left, uint32_t right) {
    return Op::create(at_, left, integer(right));
  }
  Value choose(arith::CmpIPredicate test, Value left, uint32_t right, Value if_so,
               Value otherwise) {
    return arith::SelectOp::create(at_, arith::CmpIOp::create(at_, test, left, integer(right)),
                                   if_so, otherwise);
  }
  Value resized(Value value, Type type) {
    const auto width_of = [](Type one) {
      return getElementTypeOrSelf(one).getIntOrFloatBitWidth();
    };
    if (value.getType() == type) return value;
    if (width_of(type) > width_of(value.getType())) return arith::ExtFOp::create(at_, type, value);
    return arith::TruncFOp::create(at_, type, value);
  }

  ImplicitLocOpBuilder at_;
  Type narrow_;
  const llvm::fltSemantics& format_;
  int width_, fraction_, bias_;
};

/// Null for what is left to MLIR. An f64 would be rounded twice on its way through f32.
Value expanded(Operation* op) {
  const Value source = op->getOperand(0);
  const Type from = source.getType(), to = op->getResult(0).getType();
  if (is_narrow_float(from) == is_narrow_float(to)) return {};
  if (is_narrow_float(from)) return Conversion(op, from).widen(source, to);
  if (getElementTypeOrSelf(from).isF64() || cast<arith::TruncFOp>(op).getRoundingmode()) return {};
  return Conversion(op, to).narrow(source);
}

}  // namespace

void expand_narrow_floats(Operation* module) {
  for (Operation* op : ops_in<arith::ExtFOp, arith::TruncFOp>(module)) {
    if (const Value converted = expanded(op)) {
      op->getResult(0).replaceAllUsesWith(converted);
      op->erase();
    }
  }
}

}  // namespace warpmat::tile
