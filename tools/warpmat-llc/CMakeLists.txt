# It takes only the reader from the driver, so that it builds and starts without MLIR.
warpmat_program(warpmat-llc warpmat_ptx)
target_sources(warpmat-llc PRIVATE ${PROJECT_SOURCE_DIR}/src/driver/llvm_input.cpp
                                   ${PROJECT_SOURCE_DIR}/src/driver/crash_guard.cpp)
