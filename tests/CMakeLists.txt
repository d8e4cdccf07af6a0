find_package(GTest REQUIRED)
add_subdirectory(runtime)
ingot_test(support)
ingot_test(kernel USES interpreter)
ingot_test(graph USES import interpreter)
ingot_test(interpreter)
add_subdirectory(api)
ingot_test(cpu USES driver)
add_subdirectory(gpu)
ingot_test(driver)
ingot_test(measure)

add_executable(operator_table ${PROJECT_SOURCE_DIR}/tools/operator_table.cpp)
target_link_libraries(operator_table PRIVATE ingot_import)
set_target_properties(operator_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_test(NAME operator_table_is_current
         COMMAND bash -c "diff <($<TARGET_FILE:operator_table>) <(sed -n '/^| Operator |/,$p' docs/onnx.md)"
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_subdirectory(fuzz)
