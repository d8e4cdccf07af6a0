// Starts a program on Linux for AArch64 or RISC-V, which number their system calls alike.
#include "test.h"

enum { write_call = 64, exit_call = 93, standard_output = 1 };

static long system_call(long number, long first, long second, long third) {
#ifdef __aarch64__
  register long n __asm__("x8") = number, a __asm__("x0") = first, b __asm__("x1") = second,
                  c __asm__("x2") = third;
  __asm__ volatile("svc 0" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#else
  register long n __asm__("a7") = number, a __asm__("a0") = first, b __asm__("a1") = second,
                  c __asm__("a2") = third;
  __asm__ volatile("ecall" : "+r"(a) : "r"(n), "r"(b), "r"(c) : "memory");
#endif
  return a;
}

void test_write(const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const long written = system_call(write_call, standard_output, (long)data + done, bytes - done);
    if (written < 0) __builtin_trap();
    done += written;
  }
}

static const unsigned long* auxiliary_vector;

unsigned long getauxval(unsigned long type) {
  const unsigned long* entry = auxiliary_vector;
  while (entry[0] != 0 && entry[0] != type) entry += 2;
  return entry[1];
}

// The stack holds the number of arguments, those and the environment, each ended by a null, and then the
// vector.
void start_with(const unsigned long* stack) {
  for (auxiliary_vector = stack + stack[0] + 2; *auxiliary_vector++ != 0;) {
  }
  system_call(exit_call, test_main(), 0, 0);
}

#ifdef __aarch64__
__asm__(".text; .globl _start; _start: mov x0, sp; b start_with");
#else
__asm__(".text; .globl _start; _start: mv a0, sp; tail start_with");
#endif
