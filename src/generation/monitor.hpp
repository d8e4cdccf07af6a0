// The lock of an engine, with what its callers wait for.
//
// A fork copies only the calling thread, so it could leave a lock held, or a step running, forever. Therefore
// a fork first takes the lock of every monitor (`pthread_atfork`). The child then finds each engine in a
// consistent state, and treats a step that another thread was running as one that was stopped.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

namespace ingot::generation {

struct Monitor {
  Monitor();
  ~Monitor();

  /// Its holder must not poll a `StopFlag`, since a poll may fork, or wait for a thread that does.
  std::mutex mutex;
  /// Is notified when a step ends, and when a request is cancelled.
  std::condition_variable has_changed;
  /// The thread that is running the decoder, which it does without the lock.
  std::optional<std::thread::id> stepper;
};

}  // namespace ingot::generation
