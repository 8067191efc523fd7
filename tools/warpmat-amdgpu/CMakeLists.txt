warpmat_program(warpmat-amdgpu warpmat_llvm LLVMAMDGPUAsmParser LLVMAMDGPUCodeGen LLVMIRReader
                LLVMPasses)
