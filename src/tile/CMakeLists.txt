set(definition ${CMAKE_CURRENT_SOURCE_DIR}/dialect/tile.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE td_includes)

# The declarations and definitions that one generator of mlir-tblgen makes.
function(generate name generator)
  set(suffixes h cpp)
  set(kinds decls defs)
  foreach(suffix kind IN ZIP_LISTS suffixes kinds)
    set(file ${CMAKE_CURRENT_BINARY_DIR}/tile_${name}.${suffix}.inc)
    add_custom_command(OUTPUT ${file} DEPENDS ${definition}
                       COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${generator}-${kind}
                               ${td_includes} ${definition} -o ${file} --write-if-changed)
    target_sources(warpmat_tile PRIVATE ${file})
  endforeach()
endfunction()

warpmat_part(tile USES warpmat_catalog warpmat_llvm
  MLIRAffineToStandard MLIRAffineTransforms MLIRAMDGPUToROCDL MLIRArithToLLVM MLIRArithTransforms
  MLIRAsyncDialect MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM MLIRFuncToLLVM
  MLIRGPUToNVVMTransforms MLIRGPUToROCDLTransforms MLIRGPUTransforms MLIRIndexToLLVM
  MLIRLinalgDialect MLIRLLVMToLLVMIRTranslation MLIRMathToLLVM MLIRMathTransforms MLIRMemRefToLLVM
  MLIRMemRefTransforms MLIRNVGPUToNVVM MLIRNVVMToLLVM MLIRNVVMToLLVMIRTranslation MLIRParser
  MLIRROCDLToLLVMIRTranslation MLIRSCFToControlFlow MLIRUBToLLVM MLIRVectorToLLVM MLIRVectorToSCF
  LLVMFrontendOpenMP LLVMTransformUtils)
target_include_directories(warpmat_tile SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
generate(dialect dialect)
generate(enums enum)
generate(types typedef)
generate(ops op)
