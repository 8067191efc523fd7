# Adds each folder under `parent` that has a CMakeLists.txt.
function(warpmat_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# warpmat_part(name [SOURCES files...] [USES libraries...])
# The library warpmat_<name>, by default of every source under the current folder.
function(warpmat_part name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(warpmat_${name} STATIC ${arg_SOURCES})
  target_include_directories(warpmat_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(warpmat_${name} PUBLIC ${arg_USES})
endfunction()

# warpmat_program(name libraries...)
# A program of every source in the current folder. Loading shared libraries and relocating would
# take longer than a small compile, so only libc is dynamic and the address is fixed.
function(warpmat_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_compile_definitions(${name} PRIVATE WARPMAT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE -no-pie -static-libstdc++ -static-libgcc
                      LINKER:--gc-sections,--as-needed)
endfunction()
