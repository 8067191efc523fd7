warpmat_part(sim USES warpmat_catalog Threads::Threads)
# Registers are bytes read as several types, and every rounding is part of the result.
target_compile_options(warpmat_sim PRIVATE -fno-strict-aliasing -ffp-contract=off -fno-math-errno
                       -fopenmp-simd -Wno-psabi $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
