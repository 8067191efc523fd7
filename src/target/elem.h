#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace warpmat {

// clang-format off
/// The format of a number, named as PTX names it.
enum class Elem : uint8_t {
  pred, b1, b2, b4, b6, b8, b16, b32, b64,
  s4, u4, s8, u8, s16, u16, s32, u32, s64, u64,
  iu4, iu8,  // AMD: signed or unsigned, as an operand of the instruction says
  e2m1, e2m3, e3m2, e4m3, e5m2, e4m3fnuz, e5m2fnuz, ue8m0, ue4m3, ue5m3,
  f16, bf16, tf32, f32, f64,
};
// clang-format on

enum class ElemKind : uint8_t { untyped, signed_int, unsigned_int, either_int, floating };

/// The encodings that a floating-point format sets aside.
enum class Specials : uint8_t {
  none,
  ieee,               ///< the highest exponent holds the infinities and NaNs
  nan_all_ones,       ///< no infinity; NaN has every exponent and fraction bit set
  nan_negative_zero,  ///< no infinity; NaN takes the place of -0
};

struct ElemInfo {
  std::string_view name;
  ElemKind kind;
  int bits;  ///< in memory; tf32 uses the high 19 of its 32
  int exponent_bits = 0;
  int fraction_bits = 0;
  int bias = 0;
  Specials specials = Specials::none;
  bool has_sign = true;
};

/// In the order of `Elem`.
inline constexpr auto elem_table = [] {
  using enum ElemKind;
  using enum Specials;
  return std::to_array<ElemInfo>({
      {"pred", untyped, 1},
      {"b1", untyped, 1},
      {"b2", untyped, 2},
      {"b4", untyped, 4},
      {"b6", untyped, 6},
      {"b8", untyped, 8},
      {"b16", untyped, 16},
      {"b32", untyped, 32},
      {"b64", untyped, 64},
      {"s4", signed_int, 4},
      {"u4", unsigned_int, 4},
      {"s8", signed_int, 8},
      {"u8", unsigned_int, 8},
      {"s16", signed_int, 16},
      {"u16", unsigned_int, 16},
      {"s32", signed_int, 32},
      {"u32", unsigned_int, 32},
      {"s64", signed_int, 64},
      {"u64", unsigned_int, 64},
      {"iu4", either_int, 4},
      {"iu8", either_int, 8},
      {"e2m1", floating, 4, 2, 1, 1},
      {"e2m3", floating, 6, 2, 3, 1},
      {"e3m2", floating, 6, 3, 2, 3},
      {"e4m3", floating, 8, 4, 3, 7, nan_all_ones},
      {"e5m2", floating, 8, 5, 2, 15, ieee},
      {"e4m3fnuz", floating, 8, 4, 3, 8, nan_negative_zero},
      {"e5m2fnuz", floating, 8, 5, 2, 16, nan_negative_zero},
      {"ue8m0", floating, 8, 8, 0, 127, nan_all_ones, false},
      {"ue4m3", floating, 8, 4, 3, 7, nan_all_ones, false},
      {"ue5m3", floating, 8, 5, 3, 15, nan_all_ones, false},
      {"f16", floating, 16, 5, 10, 15, ieee},
      {"bf16", floating, 16, 8, 7, 127, ieee},
      {"tf32", floating, 32, 8, 10, 127, ieee},
      {"f32", floating, 32, 8, 23, 127, ieee},
      {"f64", floating, 64, 11, 52, 1023, ieee},
  });
}();
static_assert(elem_table.size() == static_cast<size_t>(Elem::f64) + 1);

constexpr const ElemInfo& info(Elem type) { return elem_table[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(Elem type) { return info(type).name; }
constexpr int bits(Elem type) { return info(type).bits; }
constexpr bool is_float(Elem type) { return info(type).kind == ElemKind::floating; }
constexpr bool is_int(Elem type) { return !is_float(type) && info(type).kind != ElemKind::untyped; }

constexpr std::optional<Elem> find_elem(std::string_view name) {
  for (size_t i = 0; i < elem_table.size(); ++i) {
    if (elem_table[i].name == name) return static_cast<Elem>(i);
  }
  return std::nullopt;
}

/// How a result that the format cannot hold is rounded: to nearest even, toward zero, down or up.
enum class Rounding : uint8_t { rn, rz, rm, rp };

}  // namespace warpmat
