# Unlike the tests of a layer, these see only what users see.
add_executable(api_test builder_test.cpp data_test.cpp model_test.cpp)
target_compile_options(api_test PRIVATE -O0)
target_link_libraries(api_test PRIVATE ingot::compiler ingot::runtime GTest::gmock GTest::gtest_main)
add_test(NAME api COMMAND api_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(api PROPERTIES ENVIRONMENT "INGOT_VERIFY=1;INGOT_CACHE=0")

# Installs Ingot, and builds and runs the examples as an outside project would.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME installed_command COMMAND ${prefix}/bin/ingot --version)
add_test(NAME package COMMAND ${CMAKE_CTEST_COMMAND}
  --build-and-test ${PROJECT_SOURCE_DIR}/tests/package ${CMAKE_CURRENT_BINARY_DIR}/package
  --build-generator ${CMAKE_GENERATOR}
  --build-options -DCMAKE_PREFIX_PATH=${prefix}
                  -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
  --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(installed_command package PROPERTIES FIXTURES_REQUIRED installed ENVIRONMENT INGOT_CACHE=0)
