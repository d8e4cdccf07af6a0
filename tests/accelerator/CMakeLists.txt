add_executable(accelerator_test program_test.cpp scheduler_test.cpp simulator_test.cpp)
target_compile_options(accelerator_test PRIVATE -O0)
target_link_libraries(accelerator_test PRIVATE npu_scheduler GTest::gmock GTest::gtest_main)
add_test(NAME accelerator COMMAND accelerator_test)
