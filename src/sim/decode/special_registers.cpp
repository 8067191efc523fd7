#include "sim/decode/linker.h"
#include "sim/machine/address_map.h"
#include "support/few.h"

namespace warpmat::sim {
namespace {

const Launch& launch_of(const Warp& warp) { return warp.cluster->grid.launch; }

struct Triple {
  std::string_view name;
  Dim3 (*value)(const Warp&, int lane);
};

// clang-format off
constexpr Triple triples[] = {
  {"%tid",            [](const Warp& w, int lane) { return launch_of(w).block.position(w.index * w.lanes + lane); }},
  {"%ntid",           [](const Warp& w, int) { return launch_of(w).block; }},
  {"%ctaid",          [](const Warp& w, int) { return w.block->position; }},
  {"%nctaid",         [](const Warp& w, int) { return launch_of(w).grid; }},
  {"%clusterid",      [](const Warp& w, int) { return w.cluster->position; }},
  {"%nclusterid",     [](const Warp& w, int) { return w.cluster->grid.clusters; }},
  {"%cluster_ctaid",  [](const Warp& w, int) { return launch_of(w).cluster.position(w.block->rank); }},
  {"%cluster_nctaid", [](const Warp& w, int) { return launch_of(w).cluster; }},
};

struct Single {
  std::string_view name;
  uint64_t (*value)(const Warp&, int lane);
};

constexpr Single singles[] = {
  {"%laneid",              [](const Warp&, int lane) -> uint64_t { return lane; }},
  {"%lanemask_eq",         [](const Warp&, int lane) { return lane_bit(lane); }},
  {"%lanemask_lt",         [](const Warp&, int lane) { return first_lanes(lane); }},
  {"%lanemask_le",         [](const Warp&, int lane) { return first_lanes(lane + 1); }},
  {"%lanemask_ge",         [](const Warp&, int lane) { return ~first_lanes(lane); }},
  {"%lanemask_gt",         [](const Warp&, int lane) { return ~first_lanes(lane + 1); }},
  {"%warpid",              [](const Warp& w, int) -> uint64_t { return w.index; }},
  {"%nwarpid",             [](const Warp&, int) -> uint64_t { return 64; }},
  {"%smid",                [](const Warp& w, int) -> uint64_t { return w.block->rank; }},
  {"%nsmid",               [](const Warp& w, int) { return launch_of(w).cluster.count(); }},
  {"%gridid",              [](const Warp&, int) -> uint64_t { return 1; }},
  {"%cluster_ctarank",     [](const Warp& w, int) -> uint64_t { return w.block->rank; }},
  {"%cluster_nctarank",    [](const Warp& w, int) { return launch_of(w).cluster.count(); }},
  {"%is_explicit_cluster", [](const Warp& w, int) -> uint64_t { return launch_of(w).cluster.count() > 1; }},
  {"%dynamic_smem_size",   [](const Warp& w, int) -> uint64_t { return launch_of(w).shared_bytes; }},
  {"%total_smem_size",     [](const Warp& w, int) -> uint64_t { return w.block->shared.size(); }},
  {"%aggr_smem_size",      [](const Warp& w, int) -> uint64_t { return w.block->shared.size() + address_map::shared_start; }},
  {"%reserved_smem_offset_end", [](const Warp&, int) { return address_map::shared_start; }},
  {"%reserved_smem_offset_cap", [](const Warp&, int) { return address_map::shared_start; }},
};
// clang-format on

}  // namespace

std::optional<Preset> find_special_register(std::string_view name) {
  Preset zero{.value = [](const Warp&, int) { return 0; }};
  for (const auto& [stem, triple] : triples) {
    if (name.starts_with(stem) && name.substr(stem.size()) == ".w") return zero;
    if (!name.starts_with(stem) || !one_of(name.substr(stem.size()), ".x", ".y", ".z")) continue;
    return Preset{.value = [value = triple, axis = name.back() - 'x'](
                               const Warp& warp, int lane) { return value(warp, lane)[axis]; },
                  .varies_by_lane = stem == "%tid"};
  }
  for (const Single& single : singles) {
    if (name == single.name) {
      return Preset{.value = single.value, .varies_by_lane = name.starts_with("%lane")};
    }
  }
  for (const std::string_view stem : {"%envreg", "%pm", "%reserved_smem_offset_"}) {
    if (name.starts_with(stem)) return zero;
  }
  if (one_of(name, "%clock_hi", "%globaltimer_hi", "%current_graph_exec")) return zero;
  return std::nullopt;
}

}  // namespace warpmat::sim
