// Cooperative cancellation of runs and compiles.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <utility>

namespace ingot {

/// Thrown by work that was asked to stop. It is not an `Error`, so code that recovers from errors lets it
/// pass.
class Stopped : public std::exception {
 public:
  const char* what() const noexcept override { return "the work was stopped"; }
};

/// Asks work to stop. Work checks the flag at loop back edges, between kernels and between steps of a
/// compile.
class StopFlag {
 public:
  StopFlag() = default;
  /// Each check calls `poll` on the thread that started the work, and raises the flag if it returns true.
  /// `poll` is called often, so it must be cheap. An exception from it propagates out of the work.
  explicit StopFlag(std::function<bool()> poll) : poll_(std::move(poll)) {}

  // Any thread may call these three, and so may a signal handler.
  void raise() noexcept { is_raised_.store(true); }
  void lower() noexcept { is_raised_.store(false); }
  bool is_raised() const noexcept { return is_raised_.load(); }

  /// Polls, and throws `Stopped` if the flag is raised.
  void check() {
    if (poll_ && !is_raised() && poll_()) raise();
    if (is_raised()) throw Stopped();
  }

 private:
  std::atomic<bool> is_raised_ = false;
  std::function<bool()> poll_;
};

inline namespace v1 {

/// While a scope exists, the runs and compiles that this thread starts obey `flag`, in place of any outer
/// scope's.
class StopScope {
 public:
  explicit StopScope(StopFlag& flag);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

 private:
  StopFlag* outer_;
};

}  // namespace v1
}  // namespace ingot
