ingot_test(accelerator LINKS npu_scheduler)
ingot_tests_need(npu_backend npu_driver)
