// Arithmetic with a rounding, flushing or approximation that LLVM's own instructions lack.
#include "catalog/nvvm/family.h"

namespace warpmat::catalog::nvvm {
namespace {

// clang-format off
constexpr Family families[] = {
  {"{add|mul|div}.{rn|rz|rm|rp}{|.ftz}{|.sat}.{f=f32|d=f64}", "$1.$2$3$4.$5 #d, #0, #1"},
  {"{rcp|sqrt}.{rn|rz|rm|rp|approx}{|.ftz}.{f=f32|d=f64}",    "$1.$2$3.$4 #d, #0"},
  {"div.{approx|full}{|.ftz}{|.f}",                           "div.$1$2.f32 #d, #0, #1"},
  {.name = "lg2.approx.d", .refusal = "PTX has lg2 for f32 alone"},
  {"{sin|cos|lg2|rsqrt}.approx{|.ftz}.{f=f32|d=f64}",         "$1.approx$2.$3 #d, #0"},
  {.name = "ex2.approx",     .ptx = "ex2.approx.#f #d, #0",     .types = "float|half|<2 x half>"},
  {.name = "ex2.approx.ftz", .ptx = "ex2.approx.ftz.#f #d, #0", .types = "float|bfloat|<2 x bfloat>"},
  {.name = "fabs",           .ptx = "abs.#f #d, #0", .types = "float|double|half|<2 x half>|bfloat|<2 x bfloat>"},
  {.name = "fabs.ftz",       .ptx = "abs.ftz.#f #d, #0", .types = "float|half|<2 x half>"},
  {"neg.{bf16|bf16x2}", "neg.$1 #d, #0"},

  {.name = "fma.rn{.ftz|.ftz.relu|.ftz.sat|.sat}.{bf16|bf16x2}", .refusal = "bf16 takes neither .ftz nor .sat"},
  {"fma.{rn|rz|rm|rp}{|.ftz}{|.sat|.relu}.{f=f32|d=f64|f16|f16x2|bf16|bf16x2}", "fma.$1$2$3.$4 #d, #0, #1, #2"},
  {.name = "f{min|max}.ftz{|.nan}{|.xorsign.abs}.{bf16|bf16x2}", .refusal = "bf16 does not take .ftz"},
  {"f{min|max}{|.ftz}{|.nan=.NaN}{|.xorsign.abs}.{f=f32|d=f64|f16|f16x2|bf16|bf16x2}", "$1$2$3$4.$5 #d, #0, #1"},
  {"{floor=.rmi|ceil=.rpi|trunc=.rzi|round=.rni}{|.ftz}.{f=f32|d=f64}", "cvt$1$2.$3.$3 #d, #0"},
  {"saturate{|.ftz}.{f=f32|d=f64}", "cvt$1.sat.$2.$2 #d, #0"},

  {"mulhi.{s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64}", "mul.hi.$1 #d, #0, #1"},
  {"sad.{s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64}",   "sad.$1 #d, #0, #1, #2"},
  {"mul24.{i=s32|ui=u32}",         "mul24.lo.$1 #d, #0, #1"},
  {"idp4a.{s|u}.{s|u}",            "dp4a.$132.$232 #d, #0, #1, #2"},
  {"idp2a.{s|u}.{s|u}",            "dp2a.#2(lo|hi).$132.$232 #d, #0, #1, #3"},
  {"fsh{l|r}.clamp",               "shf.$1.clamp.b32 #d, #1, #0, #2", {}, {}, "i32"},
  {"flo.{s|u}",                    "bfind#1(|.shiftamt).$1#a #d, #0", {}, {}, "i32|i64"},
  {"{sext=s32|zext=u32}.{wrap|clamp}", "szext.$2.$1 #d, #0, #1"},
  {"bmsk.{wrap|clamp}",            "bmsk.$1.b32 #d, #0, #1"},
  {"fns",                          "fns.b32 #d, #0, #1, #2"},
  {"prmt{|.f4e|.b4e}",             "prmt.b32$1 #d, #0, #1, #2"},
  {"prmt.{rc8|rc16|ecl|ecr}",      "prmt.b32.$1 #d, #0, 0, #1"},
  {"move.{i16|i32|i64|float|double|ptr}", "mov.b#w #d, #0"},
};
// clang-format on

}  // namespace

constinit const std::span<const Family> arithmetic = families;

}  // namespace warpmat::catalog::nvvm
