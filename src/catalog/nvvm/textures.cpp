// Textures and surfaces.
#include "catalog/nvvm/family.h"

namespace warpmat::catalog::nvvm {
namespace {

// clang-format off
constexpr Family families[] = {
// A geometry, its coordinates and a gradient. PTX has no vector of three, so the last one repeats.
#define GEOMETRY "{1d=1d/#n/#n|1d.array=a1d/#n, #n/#n|2d=2d/#n, #n/#n, #n|2d.array=a2d/#n, #n, #n, #l/#n, #n|" \
                 "3d=3d/#n, #n, #n, #l/#n, #n, #n, #l|cube=cube/#n, #n, #n, #l/#n, #n, #n, #l|"                \
                 "cube.array=acube/#n, #n, #n, #n/#n, #n, #n, #l}"
#define SAMPLER "{.unified=#u|=#i, #1}."
  {"tex" SAMPLER GEOMETRY ".v4{f32|s32|u32}.{f32|s32}", "tex.$2.v4.$3.$4 {#d}, [#0$1, {$2'}]"},
  {"tex" SAMPLER GEOMETRY ".level.v4{f32|s32|u32}.f32", "tex.level.$2.v4.$3.f32 {#d}, [#0$1, {$2'}], #n"},
  {"tex" SAMPLER GEOMETRY ".grad.v4{f32|s32|u32}.f32",  "tex.grad.$2.v4.$3.f32 {#d}, [#0$1, {$2'}], {$2''}, {$2''}"},
  {"tld4" SAMPLER "{r|g|b|a}.2d.v4{f32|s32|u32}.f32",   "tld4.$2.2d.v4.$3.f32 {#d}, [#0$1, {#n, #n}]"},

  {"suld." GEOMETRY ".{|v2=.v2|v4=.v4}i{8|16|32|64}.{clamp|trap|zero}", "suld.b.$1$2.b$3.$4 {#d}, [#0, {$1'}]"},
  {.name = "sust.p.{1d|2d|3d}{|.array}.{|v2|v4}i{8|16}.trap", .refusal = "formatted stores take 32 bits a channel; use the form with i32"},
  {"sust.{b|p}." GEOMETRY ".{=/#n|v2=.v2/#n, #n|v4=.v4/#n, #n, #n, #n}i{8|16|32|64}.{clamp|trap|zero}",
   "sust.$1.$2$3.b$4.$5 [#0, {$2'}], {$3'}"},
#undef SAMPLER
#undef GEOMETRY

  {"{txq|suq}.{width|height|depth|array.size=array_size|channel.order=channel_order|channel.data.type=channel_data_type|"
   "num.samples=num_samples|num.mipmap.levels=num_mipmap_levels}", "$1.$2.b32 #d, [#0]"},
  {"istypep.{texture=texref|surface=surfref|sampler=samplerref}", "istypep.$1 #d, #0"},
};
// clang-format on

}  // namespace

constinit const std::span<const Family> textures = families;

}  // namespace warpmat::catalog::nvvm
