ingot_tests_need(backend_test runtime_example)
add_test(NAME cpu COMMAND backend_test)
