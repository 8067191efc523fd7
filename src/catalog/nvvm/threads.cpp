// Special registers, barriers, fences, and what the threads of a warp or cluster do together.
#include "catalog/nvvm/family.h"

namespace warpmat::catalog::nvvm {
namespace {

// clang-format off
constexpr Family families[] = {
  {"read.ptx.sreg.{tid|ntid|ctaid|nctaid|clusterid|nclusterid}.{x|y|z|w}", "mov.u32 #d, %$1.$2"},
  {"read.ptx.sreg.cluster.{ctaid|nctaid}.{x|y|z|w}", "mov.u32 #d, %cluster_$1.$2"},
  {"read.ptx.sreg.cluster.{ctarank|nctarank}",       "mov.u32 #d, %cluster_$1"},
  {"read.ptx.sreg.{laneid|warpid|nwarpid|smid|nsmid|gridid|clock|pm0|pm1|pm2|pm3}", "mov.u32 #d, %$1"},
  {"read.ptx.sreg.{clock64|globaltimer}",            "mov.u64 #d, %$1"},
  {"read.ptx.sreg.globaltimer.lo",                   "mov.u32 #d, %globaltimer_lo"},
  {"read.ptx.sreg.lanemask.{eq|le|lt|ge|gt}",        "mov.u32 #d, %lanemask_$1"},
  {"read.ptx.sreg.{total|dynamic|aggr}_smem_size",   "mov.u32 #d, %$1_smem_size"},
  {"read.ptx.sreg.envreg{|1|2|3}{0|1|2|3|4|5|6|7|8|9}", "mov.b32 #d, %envreg$1$2"},
  {"read.ptx.sreg.warpsize",                         "mov.u32 #d, WARP_SZ"},
  {"is_explicit_cluster",                            "mov.pred #d, %is_explicit_cluster"},

  {"barrier.cta.sync{=barrier|.aligned=bar}.all",            "$1.sync #0",    {{0, 0, 15}}},
  {"barrier.cta.{sync|arrive}{=barrier|.aligned=bar}.count", "$2.$1 #0, #1",  {{0, 0, 15}, {1, 32, 1024, 32}}},
  {"barrier.cta.red.{and=and.pred|or=or.pred|popc=popc.u32}{=barrier|.aligned=bar}.all",
   "$2.red.$1 #d, #0, #1",     {{0, 0, 15}}},
  {"barrier.cta.red.{and=and.pred|or=or.pred|popc=popc.u32}{=barrier|.aligned=bar}.count",
   "$2.red.$1 #d, #0, #1, #2", {{0, 0, 15}, {1, 32, 1024, 32}}},
  {"barrier.cluster.{arrive|arrive.relaxed|wait}{|.aligned}", "barrier.cluster.$1$2"},
  {"bar.warp.sync", "bar.warp.sync #0"},

  {"shfl.sync.{up|down|bfly|idx}.{i32|f32}",  "shfl.sync.$1.b32 #d, #1, #2, #3, #0"},
  {"shfl.sync.{up|down|bfly|idx}.{i32|f32}p", "shfl.sync.$1.b32 #d|#p, #1, #2, #3, #0"},
  {"vote.{all=all.pred|any=any.pred|uni=uni.pred|ballot=ballot.b32}.sync", "vote.sync.$1 #d, #1, #0"},
  {.name = "{shfl.up|shfl.down|shfl.bfly|shfl.idx}.{i32|f32}{|p}", .refusal = "it ended with sm_62; use llvm.nvvm.shfl.sync"},
  {.name = "vote.{all|any|uni|ballot}", .refusal = "it ended with sm_62; use the form with .sync"},
  {"match.any.sync.i{32|64}",  "match.any.sync.b$1 #d, #1, #0"},
  {"match.all.sync.i{32|64}p", "match.all.sync.b$1 #d|#p, #1, #0"},
  {"redux.sync.{add|min|max}", "redux.sync.$1.s32 #d, #0, #1"},
  {"redux.sync.u{min|max}",    "redux.sync.$1.u32 #d, #0, #1"},
  {"redux.sync.{and|or|xor}",  "redux.sync.$1.b32 #d, #0, #1"},
  {"redux.sync.f{min|max}{|.abs}{|.NaN}", "redux.sync.$1$2$3.f32 #d, #0, #1"},
  {"elect.sync", "elect.sync #d|#p, #0"},
  {"activemask", "activemask.b32 #d"},

  {"membar.{cta|gl|sys}", "membar.$1"},
  {"fence.{sc|mbarrier_init.release}.cluster", "fence.$1.cluster"},
  {"fence.proxy.{alias|async|async.global}",   "fence.proxy.$1"},
  {"fence.proxy.async.shared_{cta|cluster}",   "fence.proxy.async.shared::$1"},
  {"fence{|.proxy.async_generic=.proxy.async::generic}.{acquire|release}.sync_restrict.space.{cta|cluster}.scope.cluster",
   "fence$1.$2.sync_restrict::shared::$3.cluster"},
  {"fence.proxy.tensormap_generic.release.{cta|cluster|gpu|sys}", "fence.proxy.tensormap::generic.release.$1"},
  {"fence.proxy.tensormap_generic.acquire.{cta|cluster|gpu|sys}", "fence.proxy.tensormap::generic.acquire.$1 [#0], #1",
   {{1, 128, 128}}},

  {"wgmma.{fence|commit_group}.sync.aligned", "wgmma.$1.sync.aligned"},
  {"wgmma.wait_group.sync.aligned",           "wgmma.wait_group.sync.aligned #0", {{0, 0, INT32_MAX}}},
  {"tcgen05.alloc{|.shared=.shared::cta}.cg{1|2}", "tcgen05.alloc.cta_group::$2.sync.aligned$1.b32 [#0], #1", {{1, 32, 512, 32}}},
  {"tcgen05.dealloc.cg{1|2}",                      "tcgen05.dealloc.cta_group::$1.sync.aligned.b32 #0, #1",   {{1, 32, 512, 32}}},
  {"tcgen05.relinq.alloc.permit.cg{1|2}",          "tcgen05.relinquish_alloc_permit.cta_group::$1.sync.aligned"},
  {"tcgen05.commit{|.mc=.multicast::cluster/, #1}{|.shared=.shared::cluster}.cg{1|2}",
   "tcgen05.commit.cta_group::$3.mbarrier::arrive::one$2$1.b64 [#0]$1'"},
  {"tcgen05.fence.{before|after}.thread.sync", "tcgen05.fence::$1_thread_sync"},
  {"tcgen05.wait.{ld|st}",                     "tcgen05.wait::$1.sync.aligned"},

  {"mapa",                      "mapa.u64 #d, #0, #1"},
  {"mapa.shared.cluster",       "mapa.shared::cluster.u#a #d, #0, #1"},
  {"getctarank",                "getctarank.u64 #d, #0"},
  {"getctarank.shared.cluster", "getctarank.shared::cluster.u#a #d, #0"},
  {"clusterlaunchcontrol.try_cancel.async{|.multicast=.multicast::cluster::all}.shared",
   "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes$1.b128 [#0], [#1]"},
  {"clusterlaunchcontrol.query_cancel.is_canceled", "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 #d, #0"},
  {"clusterlaunchcontrol.query_cancel.get_first_ctaid.{x|y|z}",
   "clusterlaunchcontrol.query_cancel.get_first_ctaid::$1.b32.b128 #d, #0"},
  {"griddepcontrol.{wait|launch.dependents=launch_dependents}", "griddepcontrol.$1"},
  {"setmaxnreg.{inc|dec}.sync.aligned.u32", "setmaxnreg.$1.sync.aligned.u32 #0", {{0, 24, 256, 8}}},
  {"nanosleep",     "nanosleep.u32 #0"},
  {"pm.event.mask", "pmevent.mask #0"},
  {"exit",          "exit"},
};
// clang-format on

}  // namespace

constinit const std::span<const Family> threads = families;

}  // namespace warpmat::catalog::nvvm
