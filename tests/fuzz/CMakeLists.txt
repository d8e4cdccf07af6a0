# The .npy reader is compiled in, since its layer would bring the whole compiler under the sanitizers.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp ${PROJECT_SOURCE_DIR}/src/cli/npy.cpp
                                       ${PROJECT_SOURCE_DIR}/src/api/array.cpp)
target_include_directories(fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzzer PRIVATE ingot_import ingot_passes ingot_runtime)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
