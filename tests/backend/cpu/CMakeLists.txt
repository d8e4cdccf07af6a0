ingot_tests_need(cpu_test runtime_example)
add_test(NAME cpu COMMAND cpu_test)
