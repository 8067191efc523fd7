cmake_minimum_required(VERSION 3.25)

# Unless another is asked for, the compiler is the one that comes with Debian's LLVM 22. pip's build
# sets CXX unasked, to the compiler that Python was built with.
find_program(WARPMAT_CLANG clang++-22)
if(WARPMAT_CLANG AND NOT DEFINED CMAKE_CXX_COMPILER AND
   (NOT DEFINED ENV{CXX} OR (SKBUILD AND NOT "$ENV{CXX}" MATCHES "clang")))
  set(CMAKE_CXX_COMPILER ${WARPMAT_CLANG})
endif()

project(warpmat VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A compiler, catalogue and simulator for the matrix units of GPUs")

option(WARPMAT_TESTS "Build the tests" OFF)
option(WARPMAT_PYTHON "Build the Python module" OFF)
option(WARPMAT_LLVM "Build all; or else only what runs PTX, which needs no library but fmt" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The same objects go into the programs and the shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition -fvisibility-inlines-hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wshadow -Wimplicit-fallthrough -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_compile_options(-U__DEPRECATED)  # libstdc++ 12 warns about its own std::stable_sort

find_package(Threads REQUIRED)
include(cmake/Parts.cmake)
if(NOT WARPMAT_LLVM)
  include(cmake/WithoutLLVM.cmake)
  return()
endif()

find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
include(cmake/StaticLLVM.cmake)

warpmat_add_subdirectories(src)
warpmat_add_subdirectories(tools)
if(WARPMAT_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Packages.cmake)
if(WARPMAT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
