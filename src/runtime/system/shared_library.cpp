#include "runtime/system/shared_library.hpp"

#include <dlfcn.h>

namespace ingot::runtime {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> files, Binding binding) : binding_(binding) {
  for (const char* file : files) {
    handle_ = dlopen(file, (binding == Binding::lazy ? RTLD_LAZY : RTLD_NOW) | RTLD_LOCAL);
    if (is_loaded()) return;
  }
  error_ = dlerror();
}

SharedLibrary::Address SharedLibrary::find(const char* name) {
  if (!has_all()) return {nullptr};
  void* address = binding_ == Binding::interposable ? dlsym(RTLD_DEFAULT, name) : nullptr;
  if (address == nullptr) address = dlsym(handle_, name);
  if (address == nullptr) {
    // A symbol whose value is null leaves no message.
    const char* const message = dlerror();
    error_ = message != nullptr ? message : name;
  }
  return {address};
}

}  // namespace ingot::runtime
