#include "matmul/plan/machine.h"

namespace warpmat::matmul {

Machine machine_of(Chip chip) {
  using enum Generation;
  // clang-format off
  switch (info(chip).generation) {
    case volta:         return {80,  512,  600};   // V100
    case turing:        return {40,  512,  200};   // T4
    case ampere:        return chip == Chip::sm_80 ? Machine{108, 1024, 1400}  // A100
                                                   : Machine{84,  512,  400};  // A40
    case ada:           return {128, 512,  400};   // RTX 4090
    case hopper:        return {132, 2048, 1900};  // H100 SXM
    case blackwell:     return {148, 4096, 4000};  // B200
    case blackwell_rtx: return {170, 512,  750};   // RTX 5090
    case cdna1:         return {120, 512,  800};   // MI100
    case cdna2:         return {104, 512,  950};   // MI210
    case cdna3:         return {304, 1024, 2500};  // MI300X
    case cdna4:
    case gfx125x:       return {256, 2048, 3300};  // MI355X, which also stands in for gfx1250
    case rdna3:         return {48,  512,  400};   // RX 7900 XTX, by pairs of compute units
    case rdna4:         return {32,  1024, 220};   // RX 9070 XT, likewise
  }
  // clang-format on
  return {};
}

}  // namespace warpmat::matmul
