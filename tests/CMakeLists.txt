find_package(GTest REQUIRED)
add_subdirectory(runtime)
ingot_test(kernel USES interpreter)
