add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE ingot_checkpoint ingot_import ingot_passes ingot_runtime)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
