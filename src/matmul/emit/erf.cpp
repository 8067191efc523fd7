#include "matmul/emit/erf.h"

#include <bit>

namespace warpmat::matmul {

// Below 1 it is x + x p(x^2). Above, erfc is 2^q(x) in f32, and q(x - 1)^16 in f64, for which no
// chip has an exponential. The polynomials are weighted fits.
Value error_function(Builder& out, Value x, int count) {
  const Type type = x.getType();
  const bool is_single = type == Builder::vector(out.scalar(Elem::f32), count);
  const auto number = [&](double value) {
    const Value bits = is_single ? out.i32(std::bit_cast<int32_t>(static_cast<float>(value)))
                                 : out.i64(std::bit_cast<int64_t>(value));
    return out.bitcast(out.broadcast(bits, count), type);
  };
  const auto times = [&](Value left, Value right) {
    return out.op("llvm.fmul", {left, right}, type);
  };
  const auto polynomial = [&](Value at, std::initializer_list<double> highest_first) {
    Value sum;
    for (const double one : highest_first)
      sum = sum ? out.multiply_add(sum, at, number(one)) : number(one);
    return sum;
  };

  const Value size = out.op("llvm.intr.fabs", {x}, type), square = times(x, x);
  const Value bounded = out.op("llvm.intr.minnum", {size, number(is_single ? 4 : 6)}, type);
  Value near, rest;
  // clang-format off
  if (is_single) {
    near = polynomial(square, {
        7.85386146e-05, -0.000801019371, 0.00518832775, -0.0268538129, 0.112835854, -0.37612626,
        0.128379166});
    rest = polynomial(bounded, {
        0.000267690659, -0.00424062042, 0.031457141, -0.148648947, -0.920767844, -1.62597346,
        -0.000510693353});
    rest = out.op("llvm.intr.exp2", {rest}, type);
  } else {
    near = polynomial(square, {
        -7.798543850549947e-10, 1.3721520406351094e-08, -1.6208829856810202e-07,
        1.6447471190594618e-06, -1.4924740785377576e-05, 0.00012055295112667001,
        -0.0008548325982543225, 0.005223977607269946, -0.026866170643256995, 0.1128379167094513,
        -0.37612638903183543, 0.12837916709551256});
    rest = polynomial(out.add(bounded, number(-1)), {
        -2.265252027016801e-12, 3.6420318641876385e-11, -1.602111278786832e-10,
        -1.098029696375229e-09, 1.965495818506755e-08, -1.3609610503313115e-07,
        5.599471761283099e-07, -1.72344864071894e-06, 7.172257670127088e-06,
        -1.2166757990793269e-05, -0.00028159529317610236, 0.001566064047842396,
        0.004762174293965079, -0.034824683261528724, -0.14692965868964344, 0.8908311778579856});
    for (int i = 0; i < 4; ++i) rest = times(rest, rest);
  }
  // clang-format on
  const Value far = out.op("llvm.fsub", {number(1), rest}, type);
  return out.select(out.is_above(size, number(1)), out.op("llvm.intr.copysign", {far, x}, type),
                    out.multiply_add(near, x, x));
}

}  // namespace warpmat::matmul
