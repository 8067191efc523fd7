#pragma once

#include "warpmat/run.h"

// One portable body, compiled for each width of vector and chosen when a kernel is decoded. Only
// what is inlined into these wrappers uses the wider instructions, so none leaks into shared code.
namespace warpmat::sim {

/// The widest that this host has, up to `limit`.
HostVectors host_vectors(HostVectors limit);

template <auto body, class... Args>
[[gnu::flatten]] void with_baseline(Args... arguments) {
  body(arguments...);
}

#ifdef __x86_64__
template <auto body, class... Args>
[[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] void with_avx2(Args... arguments) {
  body(arguments...);
}

template <auto body, class... Args>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,bmi2")]] void with_avx512(
    Args... arguments) {
  body(arguments...);
}
#endif

/// `body`, a function of `Args`, compiled for `vectors`.
template <auto body, class... Args>
auto compiled_for([[maybe_unused]] HostVectors vectors) -> void (*)(Args...) {
#ifdef __x86_64__
  if (vectors == HostVectors::avx512) return with_avx512<body, Args...>;
  if (vectors == HostVectors::avx2) return with_avx2<body, Args...>;
#endif
  return with_baseline<body, Args...>;
}

}  // namespace warpmat::sim
