cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES C CXX)

find_package(warpmat 0.1 REQUIRED)

add_executable(from_c from_c.c)
target_link_libraries(from_c PRIVATE warpmat::warpmat)

# This one brings an LLVM of its own.
find_package(LLVM REQUIRED CONFIG)
add_executable(from_llvm from_llvm.cpp)
target_include_directories(from_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(from_llvm PRIVATE warpmat::warpmat LLVM)
