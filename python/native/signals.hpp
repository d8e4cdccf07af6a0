// Releases the GIL for native work, which Python's signal handlers can still interrupt.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

#include "ingot/stop.hpp"

namespace ingot::python {

namespace nb = nanobind;

/// Releases the GIL while it exists. Unlike nanobind's class, it lets Python exit while a daemon thread has
/// one.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// While this exists, the GIL is released, and long work on the main thread runs the handlers of pending
/// signals ten times a second. What a handler raises, such as KeyboardInterrupt, ends the work. If it
/// returns, the work goes on. Short work never takes the GIL and makes no system call.
///
/// A run may take the GIL while it holds its object's lock, so whatever waits for that lock must use this.
class Interruptible {
 public:
  Interruptible() = default;
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  void handle_signals_if_due();

  /// The time of the next poll, in nanoseconds of the monotonic clock. It is 0 until the work first checks
  /// its flag.
  std::int64_t due_ = 0;
  StopFlag flag_{[this] {
    handle_signals_if_due();
    return false;
  }};
  StopScope scope_{flag_};
  ReleasedGil released_;
};

using WithoutGil = nb::call_guard<Interruptible>;

auto without_gil(const auto& work) {
  Interruptible interruptible;
  return work();
}

}  // namespace ingot::python
