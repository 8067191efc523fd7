warpmat_part(driver USES warpmat_amdgpu warpmat_check warpmat_matmul warpmat_ptx warpmat_runner
                         LLVMLinker LLVMTransformUtils)
