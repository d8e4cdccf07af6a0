// Debian's archives of LLVM and libzip call these, which came with glibc 2.36. Nothing else in the wheel
// needs more than 2.35, so with them it also installs on Ubuntu 22.04.
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

void arc4random_buf(void* buffer, size_t bytes) {
  enum { most_at_once = 256 };
  for (size_t done = 0; done < bytes; done += most_at_once) {
    if (getentropy((char*)buffer + done, bytes - done < most_at_once ? bytes - done : most_at_once) != 0)
      abort();
  }
}

uint32_t arc4random(void) {
  uint32_t word = 0;
  arc4random_buf(&word, sizeof word);
  return word;
}
