add_executable(operator_table ${PROJECT_SOURCE_DIR}/tools/operator_table.cpp)
target_link_libraries(operator_table PRIVATE ingot_import)
set_target_properties(operator_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Tests that the manual's table of a format's operators is the one that `./dev operators` would write.
function(ingot_test_operator_table format)
  ingot_tests_need(operator_table)
  add_test(NAME ${format}_table_is_current
           COMMAND bash -c "diff <($<TARGET_FILE:operator_table> ${format}) <(sed -n '/^| Operator |/,$p' docs/reference/${format}.md)"
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

add_subdirectory(checkpoint)
add_subdirectory(decoder)
add_subdirectory(lowerings)
add_subdirectory(onnx)
add_subdirectory(tflite)
add_subdirectory(tosa)
