ingot_test(instr LINKS ingot_instr)
