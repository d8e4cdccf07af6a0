ingot_test(support LINKS ingot_support)
