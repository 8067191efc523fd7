// What instructions outside the matrix families need, beyond sm_70 and PTX 6.0.
#include <algorithm>

#include "catalog/nvvm/nvvm.h"
#include "support/text.h"

namespace warpmat::catalog::nvvm {
namespace {

using enum Chip;

/// It applies to an opcode that starts with the first of `words` and has each of the others as a
/// qualifier, where `a|b` is either.
struct Need {
  std::string_view words;
  Availability availability;
};

constexpr Availability hopper = since(sm_90, ptx_isa(7, 8)),
                       hopper_async = since(sm_90, ptx_isa(8, 0));
constexpr Availability datacenter_blackwell = families_of({sm_100f, sm_110f}, ptx_isa(8, 6));
constexpr Availability any_blackwell = families_of({sm_100f, sm_110f, sm_120f}, ptx_isa(8, 6));

// clang-format off
constexpr Need needs[] = {
  {"%clusterid|%nclusterid|%cluster_ctaid|%cluster_nctaid|%cluster_ctarank|%cluster_nctarank|%is_explicit_cluster", hopper},
  {"%aggr_smem_size",                 since(sm_90, ptx_isa(8, 1))},
  {"activemask",                      since(sm_70, ptx_isa(6, 2))},
  {"nanosleep",                       since(sm_70, ptx_isa(6, 3))},
  {"redux",                           since(sm_80, ptx_isa(7, 0))},
  {"redux f32",                       families_of({sm_100f}, ptx_isa(8, 6))},
  {"elect",                           hopper_async},
  {"barrier|bar cta",                 since(sm_70, ptx_isa(7, 8))},
  {"barrier|fence|atom|red|ld|st cluster", hopper},
  {"barrier relaxed|release|acquire", hopper_async},
  {"mapa|getctarank|griddepcontrol",  hopper},
  {"setmaxnreg",                      only({sm_90a}, ptx_isa(8, 0)) | any_blackwell},
  {"clusterlaunchcontrol",            since(sm_100, ptx_isa(8, 6))},
  {"clusterlaunchcontrol multicast::cluster::all", any_blackwell},
  {"wgmma",                           only({sm_90a}, ptx_isa(8, 0))},
  {"tcgen05",                         datacenter_blackwell},

  {"fence alias",                     since(sm_70, ptx_isa(7, 5))},
  {"fence async|mbarrier_init",       hopper_async},
  {"fence tensormap::generic",        since(sm_90, ptx_isa(8, 3))},
  {"fence sync_restrict::shared::cta|sync_restrict::shared::cluster", since(sm_90, ptx_isa(8, 6))},

  {"ld|st|atom|red|cp|mbarrier|cvta|isspacep|ldmatrix|wmma shared::cta", since(sm_70, ptx_isa(7, 8))},
  {"ld|st|atom|red|cvta|isspacep shared::cluster", hopper},
  {"ld|st L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate", since(sm_70, ptx_isa(7, 4))},
  {"ld|cp L2::64B|L2::128B|L2::256B", since(sm_75, ptx_isa(7, 4))},
  {"ld|st|atom|red|cp L2::cache_hint", since(sm_80, ptx_isa(7, 4))},
  {"ld|st|atom|mov b128",             since(sm_70, ptx_isa(8, 3))},
  {"ld|st v8",                        since(sm_100, ptx_isa(8, 8))},
  {"atom b16|f16|f16x2",              since(sm_70, ptx_isa(6, 3))},
  {"atom|red v2|v4|v8",               since(sm_90, ptx_isa(8, 1))},
  {"st|red async",                    since(sm_90, ptx_isa(8, 1))},
  {"st bulk",                         since(sm_100, ptx_isa(8, 6))},
  {"multimem",                        since(sm_90, ptx_isa(8, 1))},
  {"createpolicy|applypriority|discard", since(sm_80, ptx_isa(7, 4))},
  {"prefetch L2::evict_last|L2::evict_normal", since(sm_80, ptx_isa(7, 4))},
  {"prefetch tensormap",              hopper_async},
  {"tensormap",                       since(sm_90, ptx_isa(8, 3))},
  {"tensormap replace",               only({sm_90a}) | any_blackwell},
  {"tensormap swizzle_atomicity",     any_blackwell},

  {"mbarrier",                        since(sm_80, ptx_isa(7, 0))},
  {"mbarrier parity",                 since(sm_80, ptx_isa(7, 1))},
  {"mbarrier try_wait",               hopper},
  {"mbarrier expect_tx|complete_tx|cluster|shared::cluster", hopper_async},
  {"mbarrier relaxed arrive|arrive_drop|test_wait|try_wait", since(sm_90, ptx_isa(8, 6))},

  {"cp",                              since(sm_80, ptx_isa(7, 0))},
  {"cp bulk",                         hopper_async},
  {"cp cp_mask",                      since(sm_100, ptx_isa(8, 6))},
  {"cp tile::gather4|im2col::w",      since(sm_100, ptx_isa(8, 6))},
  {"cp tile::gather4|im2col::w shared::cluster|prefetch", datacenter_blackwell},
  {"cp tile::scatter4|im2col::w::128|cta_group::1|cta_group::2", datacenter_blackwell},
  {"cp global shared::cta mbarrier::complete_tx::bytes", since(sm_90, ptx_isa(8, 6))},

  {"abs|neg f16|f16x2",               since(sm_70, ptx_isa(6, 5))},
  {"abs|neg|fma|min|max bf16|bf16x2", since(sm_80, ptx_isa(7, 0))},
  {"fma|cvt relu",                    since(sm_80, ptx_isa(7, 0))},
  {"min|max f16|f16x2|NaN",           since(sm_80, ptx_isa(7, 0))},
  {"min|max xorsign",                 since(sm_86, ptx_isa(7, 2))},
  {"ex2 f16|f16x2",                   since(sm_75, ptx_isa(7, 0))},
  {"ex2 bf16|bf16x2",                 hopper},
  {"tanh",                            since(sm_75, ptx_isa(7, 0))},
  {"szext|bmsk",                      since(sm_70, ptx_isa(7, 6))},

  {"cvt pack",                        since(sm_72, ptx_isa(6, 5))},
  {"cvt bf16|bf16x2|f16x2|tf32",      since(sm_80, ptx_isa(7, 0))},
  {"cvt f16 bf16",                    hopper},
  {"cvt f16|bf16|bf16x2|f16x2|tf32 f32 satfinite", since(sm_80, ptx_isa(8, 1))},
  {"cvt tf32 rn|rz",                  hopper},
  {"cvt tf32 rn|rz satfinite",        since(sm_100, ptx_isa(8, 6))},
  {"cvt e4m3x2|e5m2x2",               since(sm_89, ptx_isa(8, 1)) | hopper},
  {"cvt e2m1x2|e2m3x2|e3m2x2|ue8m0x2", any_blackwell},
  {"cvt rs",                          only({sm_100a, sm_103a}, ptx_isa(8, 7))},
};
// clang-format on

bool has_alternative(std::string_view alternatives, std::string_view word) {
  for (size_t at = 0; (at = alternatives.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || alternatives[at - 1] == '|') &&
        (end == alternatives.size() || alternatives[end] == '|'))
      return true;
  }
  return false;
}

}  // namespace

std::vector<const Availability*> needs_of(std::string_view word) {
  const std::vector<std::string_view> qualifiers = split(word, '.');
  std::vector<const Availability*> found;
  for (const Need& need : needs) {
    if (qualifiers.empty() ||
        !has_alternative(need.words.substr(0, need.words.find(' ')), qualifiers[0]))
      continue;
    const auto is_present = [&](std::string_view alternatives) {
      return std::ranges::any_of(
          qualifiers, [&](std::string_view one) { return has_alternative(alternatives, one); });
    };
    if (std::ranges::all_of(split(need.words, ' '), is_present))
      found.push_back(&need.availability);
  }
  return found;
}

}  // namespace warpmat::catalog::nvvm
