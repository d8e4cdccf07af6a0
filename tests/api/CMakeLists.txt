# Unlike the tests of a layer, these see only what users see.
add_executable(api_test builder_test.cpp data_test.cpp model_test.cpp stop_test.cpp trainer_test.cpp)
target_compile_options(api_test PRIVATE -O0)
target_link_libraries(api_test PRIVATE ingot::compiler ingot::runtime GTest::gmock GTest::gtest_main)
add_test(NAME api COMMAND api_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(api PROPERTIES ENVIRONMENT "INGOT_VERIFY=1;INGOT_CACHE=0")
