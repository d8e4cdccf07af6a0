// A stream does its work only when it is waited for, so a wait that is missing changes the result.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "machine.hpp"

namespace emulator {

/// A node of a graph, or an item of a stream.
struct Work {
  enum class Kind : std::uint8_t { kernel, library, event, transfer };

  Kind kind;
  std::function<Status()> run;
};

// The caller of each of these holds the machine's mutex.

/// Null and CU_STREAM_LEGACY are the default stream.
Status enqueue(void* handle, Work work);
/// These refuse a stream that is being captured, and invalidate the capture.
Status finish_stream(void* handle);
Status finish_all_streams();
/// Whether the calling thread may allocate or free. If not, its capture is invalidated.
Status check_outside_capture();

Work kernel_work(const Function& function, unsigned blocks, unsigned threads, std::int64_t** arguments);
/// A library's work takes this much longer than its quickest would.
Work library_work(int slowness, std::function<Status()> run);

/// Counts something for the tests, which ask `emulator_count`.
void tally(const std::string& name, int amount = 1);
/// Whether a test has named this among the words of `EMULATOR_QUIRKS`.
bool has_quirk(std::string_view quirk);

}  // namespace emulator
