# Each folder here tests the part of that name, with up to three kinds of file:
#   *_test.cpp     GoogleTest, linked with the part
#   *.ll, *.mlir   lit and FileCheck (those in a folder named inputs/ are data)
#   test_*.py      pytest, through the programs
find_package(GTest REQUIRED)
set(python ${PROJECT_SOURCE_DIR}/.venv/bin/python)

file(GLOB parts CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(part IN LISTS parts)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/${part})

  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${part}_test ${sources})
    set_target_properties(${part}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                  ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${part}_test PRIVATE warpmat_${part} GTest::gmock_main)
    target_compile_definitions(${part}_test PRIVATE WARPMAT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_test(NAME ${part}.unit COMMAND ${part}_test --gtest_brief=1)
  endif()

  file(GLOB checks CONFIGURE_DEPENDS ${folder}/*.ll ${folder}/*.mlir)
  if(checks)
    add_test(NAME ${part}.lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${folder}
             --param build=${PROJECT_BINARY_DIR} --param llvm=${LLVM_TOOLS_BINARY_DIR})
  endif()

  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/test_*.py)
  if(scripts AND (WARPMAT_PYTHON OR NOT part STREQUAL "python"))
    add_test(NAME ${part}.pytest COMMAND ${python} -m pytest -rs -m "not conformance" ${folder})
    set_tests_properties(${part}.pytest PROPERTIES ENVIRONMENT WARPMAT_BUILD=${PROJECT_BINARY_DIR})
  endif()
endforeach()

file(GLOB cuda_headers ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/include)
add_library(mock_driver SHARED gpu/mock_driver.cpp)
target_include_directories(mock_driver SYSTEM PRIVATE ${cuda_headers})
# Its functions are called with integers and void pointers in place of cuda.h's enums and handles.
target_compile_options(mock_driver PRIVATE -fno-sanitize=function)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)

# For clang-tidy. The test of the installed package builds it as a user would.
add_library(embedding_example OBJECT EXCLUDE_FROM_ALL ../examples/embed/from_llvm.cpp)
target_link_libraries(embedding_example PRIVATE warpmat_library warpmat_llvm)

add_executable(fuzz EXCLUDE_FROM_ALL sim/fuzz.cpp)
target_link_libraries(fuzz PRIVATE warpmat_runner -fsanitize=fuzzer)

add_test(NAME conformance COMMAND ${python} -m pytest -rs -m conformance ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(conformance PROPERTIES LABELS conformance TIMEOUT 14400
                                            ENVIRONMENT WARPMAT_BUILD=${PROJECT_BINARY_DIR})
