// The device's memory is the host's.
#include <cstring>
#include <new>

#include "streams.hpp"

using namespace emulator;

namespace {

constexpr std::align_val_t alignment{256};

int copy(void* destination, const void* source, std::size_t bytes, void* stream,
         std::initializer_list<const void*> on_device) {
  return in_context([&] {
    if (const Status status = finish_stream(stream); status != success) return status;
    for (const void* memory : on_device) {
      const auto address = reinterpret_cast<std::uint64_t>(memory);
      auto block = machine().allocations.upper_bound(address);
      if (block == machine().allocations.begin()) return invalid_value;
      --block;
      if (address + bytes > block->first + block->second) return invalid_value;
    }
    std::memcpy(destination, source, bytes);
    return success;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  return in_context([&] {
    if (const Status status = check_outside_capture(); status != success) return status;
    if (bytes == 0 || bytes > device_bytes) return bytes == 0 ? invalid_value : out_of_memory;
    *memory = std::memset(operator new(bytes, alignment), 0xff, bytes);
    machine().allocations[reinterpret_cast<std::uint64_t>(*memory)] = bytes;
    return success;
  });
}

int cuMemFree_v2(void* memory) {
  return in_context([&] {
    if (machine().allocations.erase(reinterpret_cast<std::uint64_t>(memory)) == 0) return invalid_value;
    operator delete(memory, alignment);
    return success;
  });
}

int cuMemAllocHost_v2(void** memory, std::size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return copy(to, from, bytes, stream, {to});
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return copy(to, from, bytes, stream, {from});
}
int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return copy(to, from, bytes, stream, {to, from});
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
