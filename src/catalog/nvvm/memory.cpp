// Atomics, caches, barriers in memory, and asynchronous copies.
#include "catalog/nvvm/family.h"

namespace warpmat::catalog::nvvm {
namespace {

using enum Chip;

constexpr Availability packed_tensor_types =
    families_of({sm_100f, sm_110f, sm_120f}, ptx_isa(8, 7));
constexpr Availability swizzle_of_96_bytes = only({sm_103a}, ptx_isa(8, 8));

// clang-format off
constexpr Family families[] = {
  {"atomic.add.gen.f.{cta|sys}", "atom.$1#s.add.#f #d, [#0], #1", {}, {Space::global, Space::shared}, "float|double"},
  {"atomic.{add=add.u|min=min.s|max=max.s|and=and.b|or=or.b|xor=xor.b|exch=exch.b}.gen.i.{cta|sys}",
   "atom.$2#s.$1#w #d, [#0], #1", {}, {Space::global, Space::shared}, "i32|i64"},
  {"atomic.{inc|dec}.gen.i.{cta|sys}", "atom.$2#s.$1.u32 #d, [#0], #1", {}, {Space::global, Space::shared}, "i32"},
  {"atomic.cas.gen.i.{cta|sys}", "atom.$1#s.cas.b#w #d, [#0], #1, #2", {}, {Space::global, Space::shared}, "i16|i32|i64"},

  {"isspacep.{global|shared|const|local|shared.cluster=shared::cluster}", "isspacep.$1 #d, #0"},
  {"prefetch{|.global|.local}.{L1|L2}",       "prefetch$1.$2 [#0]"},
  {"prefetch.global.L2.evict.{last|normal}",  "prefetch.global.L2::evict_$1 [#0]"},
  {"prefetch.tensormap",                      "prefetch#s.tensormap [#0]", {}, {Space::constant, Space::param}},
  {"prefetchu.L1",                            "prefetchu.L1 [#0]"},
  {"applypriority{|.global}.L2.evict.normal", "applypriority$1.L2::evict_normal [#0], #1", {{1, 128, 128}}},
  {"discard{|.global}.L2",                    "discard$1.L2 [#0], #1",                     {{1, 128, 128}}},
  {"st.bulk{|.shared.cta=.shared::cta}",      "st.bulk$1 [#0], #1, #2",                    {{2, 0, 0}}},

  {"mbarrier.init{|.shared}",      "mbarrier.init$1.b64 [#0], #1", {{1, 1, (1 << 20) - 1}}},
  {"mbarrier.inval{|.shared}",     "mbarrier.inval$1.b64 [#0]"},
  {"mbarrier.pending.count",       "mbarrier.pending_count.b64 #d, #0"},
  {"mbarrier.test.wait{|.shared}", "mbarrier.test_wait$1.b64 #d, [#0], #1"},
  {"mbarrier.arrive{|.drop=_drop}{|.noComplete=.noComplete/, #1}{|.shared}", "mbarrier.arrive$1$2$3.b64 #d, [#0]$2'"},
  // PTX's default is to release or acquire within the block, and older versions cannot say so.
  {"mbarrier.arrive{|.drop=_drop}{|.expect.tx=.expect_tx}"
   ".{scope.cta=|scope.cluster=.release.cluster|relaxed.scope.cta=.relaxed.cta|relaxed.scope.cluster=.relaxed.cluster}"
   ".space.{cta=shared/#d|cluster=shared::cluster/_}",
   "mbarrier.arrive$1$2$3.$4.b64 $4', [#0], #1"},
  {"mbarrier.{test|try}.wait{|.parity}{|.tl=, #2}"
   ".{scope.cta=|scope.cluster=.acquire.cluster|relaxed.scope.cta=.relaxed.cta|relaxed.scope.cluster=.relaxed.cluster}.space.cta",
   "mbarrier.$1_wait$2$4.shared.b64 #d, [#0], #1$3"},
  {"mbarrier.{expect|complete}.tx.scope.{cta|cluster}.space.{cta=shared|cluster=shared::cluster}",
   "mbarrier.$1_tx.relaxed.$2.$3.b64 [#0], #1"},

  {"cp.async.{ca|cg}.shared.global.{4|8|16}{|.s=, #2}", "cp.async.$1.shared.global [#0], [#1], $2$3"},
  {"cp.async.mbarrier.arrive{|.noinc}{|.shared}",       "cp.async.mbarrier.arrive$1$2.b64 [#0]"},
  {"cp.async{|.bulk}.commit.group",                     "cp.async$1.commit_group"},
  {"cp.async{|.bulk}.wait.group{|.read}",               "cp.async$1.wait_group$2 #0", {{0, 0, INT32_MAX}}},
  {"cp.async.wait.all",                                 "cp.async.wait_all"},

  {"cp.async.bulk.global.to.shared.cluster",
   "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes#6(|.multicast::cluster)#7(|.L2::cache_hint)"
   " [#0], [#2], #3, [#1]#6(|, #4)#7(|, #5)", {{3, 0, INT32_MAX, 16}}},
  {"cp.async.bulk.global.to.shared.cta",
   "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes#5(|.L2::cache_hint) [#0], [#2], #3, [#1]#5(|, #4)",
   {{3, 0, INT32_MAX, 16}}},
  {"cp.async.bulk.shared.cta.to.cluster",
   "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [#0], [#2], #3, [#1]", {{3, 0, INT32_MAX, 16}}},
  {"cp.async.bulk.shared.cta.to.global{|.bytemask=.cp_mask/, #5}",
   "cp.async.bulk.global.shared::cta.bulk_group#4(|.L2::cache_hint)$1 [#0], [#1], #2#4(|, #3)$1'", {{2, 0, INT32_MAX, 16}}},
  {"cp.async.bulk.prefetch.L2", "cp.async.bulk.prefetch.L2.global#3(|.L2::cache_hint) [#0], #1#3(|, #2)", {{1, 0, INT32_MAX, 16}}},

  // Tensor copies. A rank gives the coordinates and, for im2col, the offsets.
#define RANK "{1d=1d/#n|2d=2d/#n, #n|3d=3d/#n, #n, #n/#n|4d=4d/#n, #n, #n, #n/#n, #n|5d=5d/#n, #n, #n, #n, #n/#n, #n, #n}"
#define TO_SHARED(mode, operands) \
  {"cp.async.bulk.tensor.g2s." mode,                                                                            \
   "cp.async.bulk.tensor.$2.shared::cluster.global.$1.mbarrier::complete_tx::bytes#-3(|.multicast::cluster)"    \
   "#-2(|.L2::cache_hint)#-1(|.cta_group::1|.cta_group::2) [#0], [#2, {$2'}], [#1]" operands                    \
   "#-3(|, #-5)#-2(|, #-4)"},                                                                                   \
  {"cp.async.bulk.tensor.g2s.cta." mode,                                                                        \
   "cp.async.bulk.tensor.$2.shared::cta.global.$1.mbarrier::complete_tx::bytes#-1(|.L2::cache_hint)"            \
   " [#0], [#2, {$2'}], [#1]" operands "#-1(|, #-2)"},                                                          \
  {"cp.async.bulk.tensor.prefetch." mode,                                                                       \
   "cp.async.bulk.prefetch.tensor.$2.L2.global.$1#-1(|.L2::cache_hint) [#0, {$2'}]" operands "#-1(|, #-2)"}
  TO_SHARED("{tile}." RANK, ""),
  TO_SHARED("{tile.gather4=tile::gather4}.{2d=2d/#n, #n, #n, #n, #n}", ""),
  TO_SHARED("{im2col}." RANK, ", {$2''}"),
  TO_SHARED("{im2col.w=im2col::w|im2col.w.128=im2col::w::128}." RANK, ", {#n, #n}"),
  {"cp.async.bulk.tensor.s2g.{tile|im2col=im2col_no_offs}." RANK,
   "cp.async.bulk.tensor.$2.global.shared::cta.$1.bulk_group#-1(|.L2::cache_hint) [#1, {$2'}], [#0]#-1(|, #-2)"},
  {"cp.async.bulk.tensor.s2g.tile.scatter4.2d",
   "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group#-1(|.L2::cache_hint)"
   " [#1, {#n, #n, #n, #n, #n}], [#0]#-1(|, #-2)"},
  {"cp.async.bulk.tensor.reduce.{add|min|max|inc|dec|and|or|xor}.{tile|im2col=im2col_no_offs}." RANK,
   "cp.reduce.async.bulk.tensor.$3.global.shared::cta.$1.$2.bulk_group#-1(|.L2::cache_hint)"
   " [#1, {$3'}], [#0]#-1(|, #-2)"},
#undef TO_SHARED
#undef RANK

  {"tensormap.replace.{global.address=global_address/64|rank=rank/32|fill.mode=fill_mode/32|"
   "interleave.layout=interleave_layout/32|swizzle.atomicity=swizzle_atomicity/32}",
   "tensormap.replace.tile.$1#S.b1024.b$1' [#0], #1", {}, {Space::global, Space::shared}},
  {.name = "tensormap.replace.elemtype", .ptx = "tensormap.replace.tile.elemtype#S.b1024.b32 [#0], #1",
   .spaces = {Space::global, Space::shared}, .newer = {1, 13, &packed_tensor_types}},
  {.name = "tensormap.replace.swizzle.mode", .ptx = "tensormap.replace.tile.swizzle_mode#S.b1024.b32 [#0], #1",
   .spaces = {Space::global, Space::shared}, .newer = {1, 4, &swizzle_of_96_bytes}},
  {"tensormap.replace.{box.dim=box_dim/32|global.dim=global_dim/32|global.stride=global_stride/64|element.stride=element_stride/32}",
   "tensormap.replace.tile.$1#S.b1024.b$1' [#0], #1, #2", {{1, 0, 4}}, {Space::global, Space::shared}},
};
// clang-format on

}  // namespace

constinit const std::span<const Family> memory = families;

}  // namespace warpmat::catalog::nvvm
