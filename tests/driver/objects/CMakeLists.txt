file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(objects_cases OBJECT ${sources})
target_compile_options(objects_cases PRIVATE -O0)
target_link_libraries(objects_cases PUBLIC ingot_driver GTest::gmock GTest::gtest_main)

add_executable(objects_test)
target_link_libraries(objects_test PRIVATE objects_cases)
add_test(NAME objects COMMAND objects_test)

# The same on ASan's allocator, which finds leaks in code that was compiled without it.
add_executable(objects_leak_test EXCLUDE_FROM_ALL)
target_link_libraries(objects_leak_test PRIVATE objects_cases)
target_link_options(objects_leak_test PRIVATE -fsanitize=address)
