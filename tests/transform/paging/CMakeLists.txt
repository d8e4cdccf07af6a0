ingot_test(paging LINKS ingot_passes)
