ingot_test(rewrite LINKS ingot_passes)
