warpmat_part(ptx USES warpmat_catalog warpmat_nvvm warpmat_llvm LLVMAsmParser LLVMBitReader
                      LLVMScalarOpts LLVMTransformUtils)
