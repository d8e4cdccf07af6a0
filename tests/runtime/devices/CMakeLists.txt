ingot_test(device_arrays LINKS ingot::compiler ingot::runtime
           ENVIRONMENT INGOT_CACHE=0 LD_LIBRARY_PATH=${cuda_emulator_folder})
ingot_tests_need(cuda_emulator toy_backend toy_driver)
