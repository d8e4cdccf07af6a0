#include <stdio.h>
#include <stdlib.h>

#include "test.h"

void test_write(const void* data, size_t bytes) {
  if (fwrite(data, 1, bytes, stdout) != bytes) abort();
}

int main(void) { return test_main(); }
