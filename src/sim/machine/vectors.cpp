#include "sim/machine/vectors.h"

#include <algorithm>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace warpmat::sim {
namespace {

// __builtin_cpu_supports would link a constructor that every start of the program pays for.
HostVectors widest() {
#ifdef __x86_64__
  const auto has = [](unsigned found, unsigned wanted) { return (found & wanted) == wanted; };
  unsigned a = 0, b = 0, c = 0, d = 0;
  __cpuid(1, a, b, c, d);
  if (!has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return HostVectors::baseline;
  unsigned saved = 0;  // the registers that the operating system keeps
  asm("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  __cpuid_count(7, 0, a, b, c, d);
  if (!has(saved, 0x06) || !has(b, bit_AVX2 | bit_BMI | bit_BMI2)) return HostVectors::baseline;
  const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
  return has(saved, 0xe6) && has(b, avx512) ? HostVectors::avx512 : HostVectors::avx2;
#else
  return HostVectors::baseline;
#endif
}

}  // namespace

HostVectors host_vectors(HostVectors limit) { return std::min(widest(), limit); }

}  // namespace warpmat::sim
