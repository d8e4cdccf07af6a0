ingot_test(decoder LINKS ingot_decoder)
