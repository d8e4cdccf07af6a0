ingot_test(gradient LINKS ingot_gradient)
