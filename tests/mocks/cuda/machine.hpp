// Stands in for NVRTC and the driver, so that Ingot's CUDA source and its calls run on the CPU. Like the
// driver, it refuses calls outside a context, and it fills new memory with rubbish.
#pragma once

#include <bit>
#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <span>

namespace emulator {

enum Status : std::uint16_t {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_image = 200,
  invalid_context = 201,
  invalid_handle = 400,
  illegal_state = 401,
  not_ready = 600,
  launch_failed = 719,
  unsupported_in_capture = 900,
  capture_invalidated = 901,
};

inline constexpr std::size_t device_bytes = std::size_t{1} << 30U;

/// A kernel. Each of its arguments is a word.
struct Function {
  void* code;
  std::size_t arguments;
};

/// The emulator's global state. Its mutex lets one driver call run at a time.
struct Machine {
  std::mutex mutex;
  std::map<std::uint64_t, std::size_t> allocations;
};

inline Machine& machine() {
  static Machine one;
  return one;
}

/// Whether these bytes are all in one allocation.
inline bool is_allocated(const void* memory, std::size_t bytes) {
  const auto address = std::bit_cast<std::uint64_t>(memory);
  const auto next = machine().allocations.upper_bound(address);
  if (next == machine().allocations.begin()) return false;
  const auto& [start, size] = *std::prev(next);
  return address + bytes <= start + size;
}

inline int& pushed_contexts() {
  thread_local int count = 0;
  return count;
}

/// Runs a call that needs a context.
int in_context(const auto& call) {
  const std::scoped_lock lock(machine().mutex);
  return pushed_contexts() > 0 ? call() : invalid_context;
}

template <class Result, class Value>
int give(Result* result, Value value) {
  *result = value;
  return success;
}

/// Runs a kernel to its end. The caller holds the machine's mutex.
Status run_kernel(const Function& function, unsigned blocks, unsigned threads,
                  std::span<const std::int64_t> arguments);

}  // namespace emulator
