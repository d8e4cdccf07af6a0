// Loads a vendor's library with `dlopen`, so that the runtime does not link against it.
#pragma once

#include <dlfcn.h>

namespace ingot::runtime {

/// A device's driver, which may not be installed. It stays loaded, since it may have started threads.
class DriverLibrary {
 public:
  explicit DriverLibrary(const char* name)
      : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), has_all_(handle_ != nullptr) {}

  /// Looks up a function. After a failure, it does nothing and `has_all` returns false.
  template <class Function>
  void find(Function*& function, const char* name) {
    if (!has_all_) return;
    // The global scope comes first, as it would for a linked program, so that a checker in LD_PRELOAD can
    // intercept the call.
    void* const preloaded = dlsym(RTLD_DEFAULT, name);
    function = reinterpret_cast<Function*>(preloaded != nullptr ? preloaded : dlsym(handle_, name));
    has_all_ = function != nullptr;
  }

  bool has_all() const { return has_all_; }

 private:
  void* handle_;
  bool has_all_;
};

}  // namespace ingot::runtime
