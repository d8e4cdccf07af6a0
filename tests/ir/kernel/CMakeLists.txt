ingot_test(kernel LINKS ingot_interpreter)
