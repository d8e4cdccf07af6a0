ingot_test(lowerings LINKS ingot_lowerings)
