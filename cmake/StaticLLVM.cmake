# LLVM and MLIR as static libraries. `warpmat_llvm` carries the headers and LLVM's core; a part
# names the further components that it needs (LLVMScalarOpts, MLIRGPUDialect) beside it.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(LLVM 22.1 REQUIRED CONFIG PATHS /usr/lib/llvm-22)
find_package(MLIR REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/mlir)

function(warpmat_filter_links target unwanted)
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(FILTER links EXCLUDE REGEX "${unwanted}")
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${links};${ARGN}")
  endif()
endfunction()

# The packaged targets name libLLVM.so, Z3 and the shared zstd, each of which costs start-up time.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^MLIR")
foreach(target IN LISTS imported)
  warpmat_filter_links(${target} "^LLVM$" LLVMSupport)
endforeach()
warpmat_filter_links(LLVMSupport "z3|zstd" zstd::libzstd_static)

add_library(warpmat_llvm INTERFACE)
target_include_directories(warpmat_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(warpmat_llvm INTERFACE LLVMCore)
