warpmat_part(gpu USES warpmat_target ${CMAKE_DL_LIBS})
