// Starts a program on a Cortex-M4, which writes and exits by semihosting. Any access outside the flash and
// the RAM of cortex_m.ld is a fault, and so is a write to flash.
#include <stdint.h>

#include "test.h"

extern char ram_start[], ram_bytes[], stack_top[], data_image[], data_start[], data_end[], zeros_end[];

enum { open_call = 0x01, write_call = 0x05, exit_call = 0x20, write_mode = 4, application_exit = 0x20026 };
enum { fault_status = 99 };

static uintptr_t semihost(uintptr_t call, uintptr_t first, uintptr_t second, uintptr_t third) {
  const uintptr_t block[] = {first, second, third};
  register uintptr_t result __asm__("r0") = call;
  register const uintptr_t* arguments __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(arguments) : "memory");
  return result;
}

static uintptr_t console;

void test_write(const void* data, size_t bytes) {
  for (size_t left = bytes; left > 0;)
    left = semihost(write_call, console, (uintptr_t)data + bytes - left, left);
}

static void allow(uint32_t region, uintptr_t start, uintptr_t bytes, uint32_t access) {
  *(volatile uint32_t*)0xe000ed9c = start | 0x10 | region;                                         // MPU_RBAR
  *(volatile uint32_t*)0xe000eda0 = access << 24 | 1 << 17 | (__builtin_ctz(bytes) - 1) << 1 | 1;  // MPU_RASR
}

void reset(void) {
  enum { read_only = 6, read_write = 3 };
  allow(0, 0, 4 << 20, read_only);
  allow(1, (uintptr_t)ram_start, (uintptr_t)ram_bytes, read_write);
  *(volatile uint32_t*)0xe000ed94 = 1;           // MPU_CTRL: on
  *(volatile uint32_t*)0xe000ed88 |= 0xf << 20;  // CPACR: the floating-point unit on
  __asm__ volatile("dsb; isb" ::: "memory");

  __builtin_memcpy(data_start, data_image, data_end - data_start);
  __builtin_memset(data_end, 0, zeros_end - data_end);
  console = semihost(open_call, (uintptr_t)":tt", write_mode, 3);
  semihost(exit_call, application_exit, test_main(), 0);
}

static void fault(void) { semihost(exit_call, application_exit, fault_status, 0); }

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
