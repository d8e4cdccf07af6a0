add_executable(builder_example builder/perceptron.cpp)
target_link_libraries(builder_example PRIVATE ingot::compiler)

add_executable(runtime_example runtime/run.c)
target_link_libraries(runtime_example PRIVATE ingot::runtime)

# The first example saves the model that the second loads.
add_test(NAME builder_example COMMAND builder_example perceptron.ingot)
add_test(NAME runtime_example COMMAND runtime_example perceptron.ingot)
set_tests_properties(builder_example runtime_example PROPERTIES
                     PASS_REGULAR_EXPRESSION "0 xor 0 = 0\n0 xor 1 = 1\n1 xor 0 = 1\n1 xor 1 = 0\n")
set_tests_properties(builder_example PROPERTIES FIXTURES_SETUP perceptron)
set_tests_properties(runtime_example PROPERTIES FIXTURES_REQUIRED perceptron)
