#include "selection.h"

namespace warpmat::tools {

void declare_target(Command& command, Query& query) {
  command.option("-t,--target", query.target, "Only what this chip has: sm_90a, gfx942, ...");
  command.option("--ptx", query.ptx, "Only what it has in this PTX version");
  command.option("--wave", query.wave, "On AMD, only what runs in waves of 32 or of 64");
}

void declare_filters(Command& command, Query& query) {
  declare_target(command, query);
  command.option("--vendor", query.vendor, "nvidia or amd");
  command.option("--generation", query.generation,
                 "Only what a generation has: hopper, cdna3, rdna4, ...");
  command.option("--family", query.family, "mma, mma.sp, wmma, wgmma, tcgen05, mfma, ...");
  command.option("--type", query.type, "A type that a matrix has, or those of a product: A,B,D");
  command.option("--shape", query.shape, "MxNxK, with ? for any size");
}

}  // namespace warpmat::tools
