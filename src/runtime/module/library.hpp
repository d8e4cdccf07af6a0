// Loads a module's machine code, which is an ELF shared object, by `dlopen` on an in-memory file
// (`memfd_create`).
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/abi.hpp"

namespace ingot::runtime {

/// A module's code, loaded into this process without touching a disk.
class Library {
 public:
  /// Throws LoadError, which calls the module `name`.
  Library(std::string_view name, std::span<const std::byte> shared_object);

  abi::Entry entry() const { return entry_; }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  abi::Entry entry_;
};

}  // namespace ingot::runtime
