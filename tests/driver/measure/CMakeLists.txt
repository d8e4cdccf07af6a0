ingot_test(measure LINKS ingot_measure)
