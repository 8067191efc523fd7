#include "sim/sim.h"

#include "sim/decode/decode.h"
#include "sim/machine/grid.h"
#include "support/error.h"
#include "support/few.h"

namespace warpmat::sim {
namespace {

/// The most shared memory that a block can have, from each vendor's programming guide.
uint64_t most_shared_bytes(Chip chip) {
  constexpr uint64_t kib = 1024;
  switch (info(chip).generation) {
    case Generation::volta: return 96 * kib;
    case Generation::ampere: return (one_of(chip, Chip::sm_80, Chip::sm_87) ? 163 : 99) * kib;
    case Generation::ada:
    case Generation::blackwell_rtx: return 99 * kib;
    case Generation::hopper:
    case Generation::blackwell: return 227 * kib;
    case Generation::cdna4: return 160 * kib;
    case Generation::gfx125x: return 320 * kib;
    default: return 64 * kib;
  }
}

}  // namespace

RunReport simulate(const Module& module, const Target& target, const Launch& launch,
                   const SimulatorOptions& options) {
  Program program = decode(module, target, launch, options);
  const uint64_t most = most_shared_bytes(target.chip), fixed = program.static_shared_bytes;
  if (fixed > most) {
    fail({module.file}, "{} declares {} bytes of shared memory, and a block on {} has at most {}",
         launch.kernel, fixed, target.chip, most);
  }
  if (launch.shared_bytes > most - fixed) {
    refuse("--shared is {}, and {} leaves this kernel at most {} bytes", launch.shared_bytes,
           target.chip, most - fixed);
  }
  std::optional report = Grid(program, launch, options).run(options.threads);
  return report ? std::move(*report) : *Grid(program, launch, options).run(1);
}

}  // namespace warpmat::sim
