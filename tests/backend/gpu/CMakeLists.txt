ingot_tests_need(backend_test cuda_emulator)

# The random programs of tests/backend, on each device. PoCL compiles on one core, and takes longer than all other tests.
foreach(shard 0 1)
  add_test(NAME opencl_${shard} COMMAND backend_test)
  set_tests_properties(opencl_${shard} PROPERTIES
    ENVIRONMENT "INGOT_TEST_DEVICE=opencl;GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
add_test(NAME emulated_cuda COMMAND backend_test)
set_tests_properties(emulated_cuda PROPERTIES ENVIRONMENT "INGOT_TEST_DEVICE=cuda;LD_LIBRARY_PATH=${cuda_emulator_folder}")
