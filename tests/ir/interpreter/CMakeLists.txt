ingot_test(interpreter LINKS ingot_interpreter)
