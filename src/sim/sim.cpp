#include "sim/sim.h"

#include "sim/decode/decode.h"
#include "sim/machine/grid.h"
#include "support/error.h"

namespace warpmat::sim {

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
