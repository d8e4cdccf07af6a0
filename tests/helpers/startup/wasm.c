#include "test.h"

__attribute__((import_module("host"), import_name("write"))) void host_write(const void* data, size_t bytes);

void test_write(const void* data, size_t bytes) { host_write(data, bytes); }

__attribute__((export_name("start"))) int start(void) { return test_main(); }
