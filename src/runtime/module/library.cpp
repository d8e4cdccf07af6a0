#include "runtime/module/library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string>

#include "runtime/errors.hpp"
#include "runtime/system/descriptor.hpp"

namespace ingot::runtime {
namespace {

/// Returns a path to `file` that no other loaded library has. Given a path that it has seen, dlopen returns
/// the earlier library, and descriptor numbers are reused. So the path also encodes the file's inode number
/// in binary, as the no-op components "/" and "./". The inode is unique while the library is mapped, so no
/// descriptor has to stay open.
std::string unique_path(const Descriptor& file, ino_t inode) {
  std::string path = "/proc/self/fd/";
  for (; inode != 0; inode /= 2) path += inode % 2 == 0 ? "/" : "./";
  return concat(path, file.number());
}

}  // namespace

Library::Library(std::string_view name, std::span<const std::byte> shared_object)
    : handle_(nullptr, dlclose) {
  const auto failure = [&](std::string_view reason) {
    return LoadError(concat("cannot load the code of ", name, ": ", reason));
  };

  const Descriptor file(memfd_create("ingot", MFD_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || !file.write_all(shared_object) || fstat(file.number(), &status) != 0) {
    throw failure(system_reason());
  }

  const std::string path = unique_path(file, status.st_ino);
  handle_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) {
    const std::string prefix = path + ": ";
    const std::string_view reason = dlerror();
    throw failure(reason.substr(reason.starts_with(prefix) ? prefix.size() : 0));
  }
  entry_ = reinterpret_cast<abi::Entry>(dlsym(handle_.get(), abi::entry_name));
  if (entry_ == nullptr) throw failure(concat("it does not export ", abi::entry_name));
}

}  // namespace ingot::runtime
