find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
warpmat_filter_links(lldCommon "^LLVM$" LLVMOption)
warpmat_filter_links(lldELF "^LLVM$|zstd" LLVMDTLTO LLVMLTO)
warpmat_filter_links(LLVMExtensions Polly)
warpmat_program(warpmat-amdgpu warpmat_llvm lldELF LLVMAMDGPUAsmParser LLVMAMDGPUCodeGen
                LLVMIRReader LLVMPasses)

# For link-time optimisation, lld names every back end and plugin that LLVM was built with. The
# others become a function that does nothing.
target_link_options(warpmat-amdgpu PRIVATE LINKER:--defsym=_Z18getPollyPluginInfov=warpmat_no_back_end)
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    if(NOT target STREQUAL AMDGPU)
      target_link_options(warpmat-amdgpu PRIVATE
                          LINKER:--defsym=LLVMInitialize${target}${part}=warpmat_no_back_end)
    endif()
  endforeach()
endforeach()
