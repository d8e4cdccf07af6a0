// The device's memory is the host's. A transfer waits its turn on its stream, as one of pinned memory does.
#include <cstring>
#include <new>

#include "streams.hpp"

using namespace emulator;

namespace {

constexpr std::align_val_t alignment{256};

std::size_t& free_bytes() {
  static std::size_t bytes = device_bytes;
  return bytes;
}

int transfer(const char* counter, void* destination, const void* source, std::size_t bytes, void* stream,
             std::initializer_list<const void*> on_device) {
  return in_context([&] {
    for (const void* memory : on_device) {
      if (!is_allocated(memory, bytes)) return invalid_value;
    }
    tally(counter, static_cast<int>(bytes));
    return enqueue(stream, {Work::Kind::transfer, [=] {
                              std::memcpy(destination, source, bytes);
                              return success;
                            }});
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

/// Lets a test say how much memory other processes have left.
int emulator_leave_free(std::size_t bytes) {
  return in_context([&] { return give(&free_bytes(), bytes); });
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  return in_context([&] {
    if (const Status status = check_outside_capture(); status != success) return status;
    if (bytes == 0 || bytes > free_bytes()) return bytes == 0 ? invalid_value : out_of_memory;
    tally("allocations");
    free_bytes() -= bytes;
    *memory = std::memset(operator new(bytes, alignment), 0xff, bytes);
    machine().allocations[reinterpret_cast<std::uint64_t>(*memory)] = bytes;
    return success;
  });
}

int cuMemFree_v2(void* memory) {
  return in_context([&] {
    const auto block = machine().allocations.extract(reinterpret_cast<std::uint64_t>(memory));
    if (block.empty()) return invalid_value;
    tally("frees");
    free_bytes() += block.mapped();
    operator delete(memory, alignment);
    return success;
  });
}

int cuMemAllocHost_v2(void** memory, std::size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return transfer("bytes up", to, from, bytes, stream, {to});
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return transfer("bytes down", to, from, bytes, stream, {from});
}
int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, void* stream) {
  return transfer("bytes copied", to, from, bytes, stream, {to, from});
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
