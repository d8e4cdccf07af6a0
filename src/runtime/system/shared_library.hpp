// Loads a shared library on demand with `dlopen`, so that Ingot builds and starts without it.
#pragma once

#include <initializer_list>
#include <string>

namespace ingot::runtime {

/// A library that may not be installed. It is never unloaded, since it may have started threads.
///
/// The first failure is kept, and later look-ups return null. So a caller finds all its symbols, and then
/// checks once:
///
///   SharedLibrary library({"libnvrtc.so.13", "libnvrtc.so.12"});
///   library.find(nvrtc.compile, "nvrtcCompileProgram");
///   if (!library.has_all()) fail("cannot load NVRTC: {}", library.error());
class SharedLibrary {
 public:
  enum class Binding {
    /// Loading resolves the library's own references, so a missing one is an error and not a later crash.
    eager,
    /// Each reference is resolved at its first call, which loads a large library sooner.
    lazy,
    /// Like `eager`, but `find` prefers the process's global scope, as a linked program would. A tool in
    /// LD_PRELOAD, such as Oclgrind, can then intercept the calls to a driver.
    interposable,
  };

  /// Loads the first of `files` that can be loaded.
  explicit SharedLibrary(std::initializer_list<const char*> files, Binding binding = Binding::eager);

  /// Returns the address of a function or a variable, or null.
  void* symbol(const char* name);
  template <class Symbol>
  void find(Symbol*& pointer, const char* name) {
    pointer = reinterpret_cast<Symbol*>(symbol(name));
  }

  bool is_loaded() const { return handle_ != nullptr; }
  /// Whether the library is loaded and had every symbol so far.
  bool has_all() const { return error_.empty(); }
  /// The dynamic linker's message, which names the file or the symbol that is missing.
  const std::string& error() const { return error_; }

 private:
  Binding binding_;
  void* handle_ = nullptr;
  std::string error_;
};

}  // namespace ingot::runtime
