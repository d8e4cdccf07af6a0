// What a test program defines, and what each platform gives it.
#pragma once

#include <stddef.h>

int test_main(void);
void test_write(const void* data, size_t bytes);
