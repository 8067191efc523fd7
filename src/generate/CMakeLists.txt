set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html page)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"" @ONLY)

warpmat_part(generate USES warpmat_catalog)
target_include_directories(warpmat_generate PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
