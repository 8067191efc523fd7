# Each file in families/ defines declare_<its name>, and the list of calls is made here.
file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
foreach(file IN LISTS families)
  cmake_path(GET file STEM family)
  string(APPEND declarations "void declare_${family}(Families& families);\n")
  string(APPEND calls "  declare_${family}(*this);\n")
endforeach()
configure_file(declare/families.cpp.in families.cpp)

# What the families themselves are built on. The other files here read the expanded rows.
set(basics descriptors.cpp form.cpp layout.cpp names.cpp tensor_memory.cpp)
file(GLOB declare CONFIGURE_DEPENDS declare/*.cpp)
warpmat_part(families USES warpmat_target
             SOURCES ${basics} ${declare} ${families} ${CMAKE_CURRENT_BINARY_DIR}/families.cpp)
# Families run at build time, and later only to explain an error.
set_source_files_properties(${families} PROPERTIES COMPILE_OPTIONS -O1)

add_executable(warpmat-expand expand/expand.cpp expand/main.cpp expand/write_tables.cpp)
target_link_libraries(warpmat-expand PRIVATE warpmat_families)
set_target_properties(warpmat-expand PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT rows.cpp COMMAND warpmat-expand rows.cpp DEPENDS warpmat-expand
                   COMMENT "Expanding the instruction families")

file(GLOB queries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM queries ${basics})
warpmat_part(catalog USES warpmat_families SOURCES ${queries} ${CMAKE_CURRENT_BINARY_DIR}/rows.cpp)

warpmat_add_subdirectories(.)
