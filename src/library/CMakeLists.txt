# libwarpmat.so: the C++ and C interfaces, with all that they need inside.
add_library(warpmat_library SHARED c_api.cpp catalog.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(warpmat_library PROPERTIES OUTPUT_NAME warpmat EXPORT_NAME warpmat
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
if(NOT SKBUILD)  # a wheel cannot hold links
  set_target_properties(warpmat_library PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
target_compile_definitions(warpmat_library PRIVATE WARPMAT_VERSION="${PROJECT_VERSION}")
target_compile_features(warpmat_library INTERFACE cxx_std_20)
target_include_directories(warpmat_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(warpmat_library PRIVATE warpmat_driver warpmat_generate)
# The C interface calls the rest of the C++ one, which brings it in.
target_link_options(warpmat_library PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed)
