// The device and its context.
#include <cstring>

#include "streams.hpp"

using namespace emulator;

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cuInit(unsigned) { return success; }
int cuGetErrorName(int, const char** name) { return give(name, nullptr); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int number) { return give(device, number); }
int cuDeviceGetName(char* name, int room, int) {
  std::strncpy(name, "emulator", room);
  return success;
}
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, device_bytes); }
int cuDeviceGetAttribute(int* value, int attribute, int) { return give(value, attribute == 75 ? 8 : 6); }

int cuDevicePrimaryCtxRetain(void** context, int) { return give(context, &machine()); }
int cuDevicePrimaryCtxRelease_v2(int) { return success; }
int cuCtxPushCurrent_v2(void*) { return give(&pushed_contexts(), pushed_contexts() + 1); }
int cuCtxPopCurrent_v2(void**) { return give(&pushed_contexts(), pushed_contexts() - 1); }
int cuCtxSynchronize() {
  return in_context([] {
    tally("context waits");
    return finish_all_streams();
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
