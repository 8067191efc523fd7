warpmat_program(warpmat warpmat_driver warpmat_generate CLI11::CLI11)

# Each <name>_command.cpp defines declare_<name>, and the list of them is made here.
file(GLOB commands CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_command.cpp)
list(TRANSFORM commands REPLACE "_command.cpp" "")
foreach(command IN LISTS commands)
  string(APPEND declarations "void declare_${command}(Command command);\n")
  string(APPEND entries "    {\"${command}\", declare_${command}},\n")
endforeach()
configure_file(subcommands.cpp.in subcommands.cpp)
target_sources(warpmat PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/subcommands.cpp)
target_include_directories(warpmat PRIVATE .)
