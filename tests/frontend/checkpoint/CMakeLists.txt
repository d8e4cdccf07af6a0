ingot_test(checkpoint LINKS ingot_checkpoint)
