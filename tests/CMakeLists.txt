# The tests mirror src/, with a folder for each subject. `./dev test SUBJECT` builds the target tests/SUBJECT/all
# and runs CTest in that folder, so a folder needs a CMakeLists.txt only if it has something to build.
find_package(GTest REQUIRED)

# ingot_test(NAME [LINKS library...] [ENVIRONMENT NAME=VALUE...])
#
# Makes the current folder's C++ files the GoogleTest program build/tests/NAME_test, which runs in tests/.
function(ingot_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "LINKS;ENVIRONMENT")
  ingot_test_program(${name}_test ${test_LINKS})
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

# ingot_test_program(TARGET library...) makes such a program without running it.
function(ingot_test_program target)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${target} ${sources})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# ingot_tests_need(target...) builds other folders' targets along with the current subject, whose tests load or run
# them. Python tests get the package and the command without asking.
function(ingot_tests_need)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER ${folder}_needs name)
  add_custom_target(${name} ALL)
  add_dependencies(${name} ${ARGN})
endfunction()

set(cuda_emulator_folder ${PROJECT_BINARY_DIR}/cuda-emulator)
add_subdirectory(mocks/cuda)
add_subdirectory(mocks/plugin)

foreach(subject support ir frontend transform backend driver runtime generation api accelerator bench package fuzz)
  add_subdirectory(${subject})
endforeach()
