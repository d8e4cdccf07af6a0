# Unlike the tests of a layer, these see only what users see.
ingot_test(api LINKS ingot::compiler ingot::runtime ENVIRONMENT INGOT_VERIFY=1 INGOT_CACHE=0)
