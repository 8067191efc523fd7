#include "target/availability.h"

#include "sim/instructions/instructions.h"

namespace warpmat::sim {
namespace {

using enum Chip;

/// An instruction with this qualifier, or with any if that is empty. An empty name matches all.
struct Requirement {
  std::string_view name, qualifier;
  Availability availability;
};

constexpr Availability ampere = since(sm_80, ptx_isa(7, 0)), hopper = since(sm_90, ptx_isa(7, 8));
constexpr Availability blackwell = families_of({sm_100f, sm_110f, sm_120f});

// clang-format off
constexpr Requirement requirements[] = {
  {"tanh",     "",          since(sm_75, ptx_isa(7, 0))},
  {"ex2",      "f16",       since(sm_75, ptx_isa(7, 0))},
  {"ex2",      "f16x2",     since(sm_75, ptx_isa(7, 0))},
  {"",         "NaN",       ampere},
  {"",         "relu",      ampere},
  {"",         "xorsign",   since(sm_86, ptx_isa(7, 2))},
  {"min",      "f16",       ampere}, {"min",  "f16x2",  ampere},
  {"max",      "f16",       ampere}, {"max",  "f16x2",  ampere},
  {"",         "bf16",      ampere}, {"",     "bf16x2", ampere},
  {"add",      "bf16",      hopper}, {"add",  "bf16x2", hopper},
  {"sub",      "bf16",      hopper}, {"sub",  "bf16x2", hopper},
  {"mul",      "bf16",      hopper}, {"mul",  "bf16x2", hopper},
  {"setp",     "bf16",      hopper}, {"setp", "bf16x2", hopper},
  {"atom",     "bf16",      hopper}, {"atom", "bf16x2", hopper},
  {"",         "s16x2",     hopper}, {"",     "u16x2",  hopper},
  {"",         "f32x2",     since(sm_100)},
  {"cvt",      "tf32",      ampere},
  {"cvt",      "e4m3x2",    since(sm_89)}, {"cvt", "e5m2x2", since(sm_89)},
  {"cvt",      "e2m1x2",    blackwell},    {"cvt", "e2m3x2", blackwell},
  {"cvt",      "e3m2x2",    blackwell},    {"cvt", "ue8m0x2", blackwell},
  {"redux",    "",          ampere},
  {"cp",       "",          ampere},
  {"mbarrier", "",          ampere},
  {"mbarrier", "try_wait",  hopper},
  {"mbarrier", "expect_tx", hopper},
  {"",         "bulk",      hopper},
  {"",         "cluster",   hopper},
  {"",         "shared::cluster", hopper},
  {"multimem", "",          hopper},
  {"fma",      "oob",       hopper},
  {"cvt",      "s2f6x2",    only({sm_100a, sm_103a, sm_110a, sm_120a, sm_121a})},
  {"elect",    "",          hopper},
  {"mapa",     "",          hopper},
  {"setmaxnreg", "",        only({sm_90a}) | blackwell},
  {"st",       "bulk",      since(sm_100)},
  {"clusterlaunchcontrol", "", since(sm_100)},
  {"cvt",      "rs",        only({sm_100a, sm_103a})},
  {"wgmma",    "",          only({sm_90a})},
  {"tcgen05",  "",          families_of({sm_100f, sm_110f})},
};
// clang-format on

}  // namespace

void check_available(const Instruction& in) {
  const bool is_in_catalogue = one_of(in.name, "wmma", "mma") || in.has("mma_async");
  if (vendor_of(in.ptx_target.chip) == Vendor::amd || is_in_catalogue) return;
  for (const auto& [name, qualifier, availability] : requirements) {
    if (availability.allows(in.ptx_target) || (!name.empty() && name != in.name)) continue;
    if (qualifier.empty() || in.has(qualifier)) {
      in.reject(in.statement.at,
                *why_unavailable(in.statement.opcode, availability, in.ptx_target));
    }
  }
}

}  // namespace warpmat::sim
