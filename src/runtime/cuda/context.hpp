// RAII wrappers for a CUDA context, and a wait for a whole context that is safe during graph capture.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda {

inline int device_numbered(int number) {
  int device = 0;
  check(api()->get_device(&device, number), "finding a device");
  return device;
}

/// The device's primary context, which other libraries in the process share.
class Context {
 public:
  /// Makes the context current on the calling thread, and restores the previous one when destroyed.
  class Scope {
   public:
    explicit Scope(const Context& context) : is_pushed_(api()->push_context(context.handle_) == 0) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (Handle popped = nullptr; is_pushed_) api()->pop_context(&popped);
    }

   private:
    bool is_pushed_;
  };

  explicit Context(int device) : device_(device) {
    check(api()->retain_context(&handle_, device), "opening a device");
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { api()->release_context(device_); }

 private:
  int device_;
  Handle handle_ = nullptr;
};

/// Synchronizing a context fails, and invalidates the capture, while any thread captures one of its streams.
/// So a capture locks this mutex exclusively, and a wait locks it shared.
inline std::shared_mutex& capture_mutex() {
  static std::shared_mutex mutex;
  return mutex;
}

/// Waits for all streams of the current context.
inline Status wait_for_context() {
  const std::shared_lock lock(capture_mutex());
  return api()->wait_for_context();
}

}  // namespace ingot::runtime::cuda
