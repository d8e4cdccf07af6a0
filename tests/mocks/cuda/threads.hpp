// What a kernel's thread can ask of the scheduler in threads.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <vector>

namespace emulator {

inline constexpr unsigned warp_size = 32;

/// Bytes on their way to shared memory.
struct Copy {
  void* to;
  const void* from;
  unsigned bytes;
};

struct Thread {
  /// The last batch is still open.
  std::deque<std::vector<Copy>> batches;
  unsigned meetings = 0;
};

Thread& this_thread();

/// Ends the launch with an error.
[[noreturn]] void fail_launch(const char* reason);

/// Waits until the whole warp has come to this `operation`.
void wait_for_warp(const void* operation);

}  // namespace emulator
