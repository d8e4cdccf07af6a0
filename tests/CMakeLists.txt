find_package(GTest REQUIRED)
add_subdirectory(runtime)
ingot_test(kernel USES interpreter)
ingot_test(graph USES import interpreter)
