ingot_test(driver LINKS ingot_driver ingot_training)
ingot_tests_need(cuda_emulator)

add_subdirectory(measure)
add_subdirectory(objects)
