add_library(runtime_test_model MODULE model/model.cpp)
target_include_directories(runtime_test_model PRIVATE ${PROJECT_SOURCE_DIR}/src)

ingot_test(runtime LINKS ingot_runtime)
add_dependencies(runtime_test runtime_test_model)
target_sources(runtime_test PRIVATE from_c.c)
target_compile_options(runtime_test PRIVATE $<$<COMPILE_LANGUAGE:C>:-pedantic-errors>)
target_compile_definitions(runtime_test PRIVATE TEST_MODEL_LIBRARY="$<TARGET_FILE:runtime_test_model>")
set_target_properties(runtime_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_subdirectory(cuda)
add_subdirectory(devices)
add_subdirectory(soak)
