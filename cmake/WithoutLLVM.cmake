# What a GPU host builds. The bundle brings fmt's headers with it.
find_path(FMT_INCLUDE_DIR fmt/format.h HINTS ${PROJECT_SOURCE_DIR}/third_party REQUIRED)
add_library(fmt::fmt-header-only INTERFACE IMPORTED)
target_include_directories(fmt::fmt-header-only INTERFACE ${FMT_INCLUDE_DIR})
target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY=1)

add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # wrong in GCC 12 about std::string

foreach(part support target catalog sim gpu runner)
  add_subdirectory(src/${part})
endforeach()
add_subdirectory(tools/warpmat-compare)
