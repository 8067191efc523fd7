# Each file in families/ defines declare_<its name>, and the list of calls is made here.
file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
foreach(file IN LISTS families)
  cmake_path(GET file STEM family)
  string(APPEND declarations "void declare_${family}(Families& families);\n")
  string(APPEND calls "  declare_${family}(*this);\n")
endforeach()
configure_file(declare/families.cpp.in families.cpp)

file(GLOB declare CONFIGURE_DEPENDS declare/*.cpp)
warpmat_part(families USES warpmat_target SOURCES ${families} ${declare} form.cpp layout.cpp names.cpp
             ${CMAKE_CURRENT_BINARY_DIR}/families.cpp)

add_executable(warpmat-expand expand/expand.cpp expand/main.cpp expand/write_tables.cpp)
target_link_libraries(warpmat-expand PRIVATE warpmat_families)
set_target_properties(warpmat-expand PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT rows.cpp COMMAND warpmat-expand rows.cpp DEPENDS warpmat-expand
                   COMMENT "Expanding the instruction families")

file(GLOB queries CONFIGURE_DEPENDS *.cpp)
list(FILTER queries EXCLUDE REGEX "/(form|layout|names).cpp$")
warpmat_part(catalog USES warpmat_families SOURCES ${queries} ${CMAKE_CURRENT_BINARY_DIR}/rows.cpp)

warpmat_add_subdirectories(.)
