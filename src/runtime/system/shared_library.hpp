// Loads a shared library on demand with `dlopen`, so that Ingot builds and starts without it.
#pragma once

#include <initializer_list>
#include <string>

namespace ingot::runtime {

/// A library that may not be installed. It is never unloaded, since it may have started threads.
///
/// A table of functions derives from this class, and initializes each of them with `find`:
///
///   struct Nvrtc : SharedLibrary {
///     Nvrtc() : SharedLibrary({"libnvrtc.so.13", "libnvrtc.so.12"}) {}
///     int (*destroy)(void** program) = find("nvrtcDestroyProgram");
///   };
///
/// The first failure is kept and later look-ups return null, so the table's user checks `has_all` once.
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

  /// Converts to a pointer of any type.
  struct Address {
    void* value;

    template <class Symbol>
    operator Symbol*() const {
      return reinterpret_cast<Symbol*>(value);
    }
  };

  /// Loads the first of `files` that can be loaded.
  explicit SharedLibrary(std::initializer_list<const char*> files, Binding binding = Binding::eager);

  /// Returns the address of a function or a variable, or null.
  Address find(const char* name);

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

/// Returns the process's one table of a driver's functions, or null if the driver lacks any or is not
/// installed. The table is never destroyed, since the destructor of a static object may still call the
/// driver.
template <class Table>
const Table* load_once() {
  static const Table* const table = new Table;
  return table->has_all() ? table : nullptr;
}

}  // namespace ingot::runtime
