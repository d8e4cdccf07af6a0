#include "signals.hpp"

#include <unistd.h>

#include <ctime>
#include <utility>

namespace ingot::python {
namespace {

/// Taking the GIL from a busy thread takes 5 ms, so work must not ask for it much more often than this.
constexpr std::int64_t polling_period = 100'000'000;

/// Reading the coarse clock is a load from memory that the kernel shares.
std::int64_t coarse_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting, and has called pthread_exit, which would abort the process as it unwound this
    // destructor. The thread sleeps until the process ends, as it does from Python 3.14 on.
    while (true) pause();
  }
}

void Interruptible::handle_signals_if_due() {
  const std::int64_t now = coarse_nanoseconds();
  if (now < due_) return;
  const bool is_first = std::exchange(due_, now + polling_period) == 0;
  // Only the main thread runs handlers. Any other would be ended if it took the GIL while Python exits.
  if (is_first || gettid() != getpid()) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  due_ = coarse_nanoseconds() + polling_period;
}

}  // namespace ingot::python
