// Conversions between number formats.
#include "catalog/nvvm/family.h"

namespace warpmat::catalog::nvvm {
namespace {

// clang-format off
constexpr Family families[] = {
  {"{f=f32|d=f64}2{i=s32|ui=u32|ll=s64|ull=u64}.{rn|rz|rm|rp}{|.ftz}", "cvt.$3i$4.$2.$1 #d, #0"},
  {"{i=s32|ui=u32|ll=s64|ull=u64}2{f=f32|d=f64}.{rn|rz|rm|rp}",        "cvt.$3.$2.$1 #d, #0"},
  {"d2f.{rn|rz|rm|rp}{|.ftz}", "cvt.$1$2.f32.f64 #d, #0"},
  {"d2i.lo",   "cvt.u32.u64 #d, #0"},
  {"d2i.hi",   "{ .reg .b32 %low; mov.b64 {%low, #d}, #0; }"},
  {"lohi.i2d", "mov.b64 #d, {#0, #1}"},

  {"f2{h=f16|f16|bf16|tf32}.{rn|rz|rna}{|.ftz}{|.relu}{|.satfinite}", "cvt.$2$3$4$5.$1.f32 #d, #0"},
  {"ff2{f16x2|bf16x2}.{rn|rz|rs=rs/, #2}{|.relu}{|.satfinite}",       "cvt.$2$3$4.$1.f32 #d, #0, #1$2'"},
  {"bf2h.rn",     "cvt.rn.f16.bf16 #d, #0"},
  {.name = "bf2h.rn.ftz", .refusal = "only conversions from or to f32 take .ftz"},

  {"ff.to.{e4m3x2|e5m2x2|e2m3x2|e3m2x2}.rn{|.relu}{|.satfinite}", "cvt.rn.satfinite$2.$1.f32 #d, #0, #1"},
  {"f16x2.to.{e4m3x2|e5m2x2}.rn{|.relu}",                         "cvt.rn.satfinite$2.$1.f16x2 #d, #0"},
  {"{e4m3x2|e5m2x2|e2m3x2|e3m2x2}.to.f16x2.rn{|.relu}",           "cvt.rn$2.f16x2.$1 #d, #0"},
  {"f32x4.to.{e4m3x4|e5m2x4|e2m3x4|e3m2x4|e2m1x4}.rs{|.relu}.satfinite", "cvt.rs$2.satfinite.$1.f32 #d, {#0}, #1"},
  // Two 4-bit floats take a register of 8 bits, which LLVM does not have.
  {"ff.to.e2m1x2.rn{|.relu}.satfinite",
   "{ .reg .b8 %pair; cvt.rn.satfinite$1.e2m1x2.f32 %pair, #0, #1; cvt.u16.u8 #d, %pair; }"},
  {"e2m1x2.to.f16x2.rn{|.relu}", "{ .reg .b8 %pair; cvt.u8.u16 %pair, #0; cvt.rn$1.f16x2.e2m1x2 #d, %pair; }"},

  {"ff.to.ue8m0x2.{rz|rp}{|.satfinite}",     "cvt.$1$2.ue8m0x2.f32 #d, #0, #1"},
  {"bf16x2.to.ue8m0x2.{rz|rp}{|.satfinite}", "cvt.$1$2.ue8m0x2.bf16x2 #d, #0"},
  {"ue8m0x2.to.bf16x2",                      "cvt.rn.bf16x2.ue8m0x2 #d, #0"},
};
// clang-format on

}  // namespace

constinit const std::span<const Family> conversions = families;

}  // namespace warpmat::catalog::nvvm
