ingot_test(generation LINKS ingot_generation)

# test_language_model.py runs this. It links both libraries, as a server may.
add_executable(language_from_c from_c.c)
target_link_libraries(language_from_c PRIVATE ingot::runtime ingot::compiler)
target_compile_options(language_from_c PRIVATE -pedantic-errors)
set_target_properties(language_from_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
