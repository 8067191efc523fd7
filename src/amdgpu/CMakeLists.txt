warpmat_part(amdgpu USES warpmat_target warpmat_llvm LLVMTargetParser)
# In a wheel the library is in lib/python3.N/site-packages/warpmat.
target_compile_definitions(warpmat_amdgpu PRIVATE
                           WARPMAT_LIBRARY_TO_PROGRAMS="$<$<BOOL:${SKBUILD}>:../../../>../bin")
