warpmat_part(driver USES warpmat_catalog)
foreach(part amdgpu check gpu ptx sim tile)
  target_link_libraries(warpmat_driver PUBLIC $<TARGET_NAME_IF_EXISTS:warpmat_${part}>)
endforeach()
