ingot_test(graph LINKS ingot_import ingot_interpreter)
