#include "support/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "support/error.hpp"

namespace ingot {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  operator int() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_to(std::string_view action, const std::filesystem::path& path, int code = errno) {
  fail("cannot {} {}: {}", action, path.string(), std::generic_category().message(code));
}

bool write_all(int file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

}  // namespace

SharedBytes map_file(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file < 0 || ::fstat(file, &status) != 0) fail_to("read", path);
  if (S_ISDIR(status.st_mode)) fail_to("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail("cannot read {}: it is not a regular file", path.string());
  const std::size_t size = status.st_size;
  if (size == 0) return {};

  void* memory = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (memory == MAP_FAILED) fail_to("map", path);
  SharedBytes bytes{
      {static_cast<const std::byte*>(memory), [=](const std::byte*) { ::munmap(memory, size); }}, size};
  if (bytes.text().starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  return bytes;
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {  // a device or a pipe, which must not be replaced
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file < 0 || !write_all(file, bytes)) fail_to("write", path);
    return;
  }
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, ignored);
  const std::filesystem::path partial =
      target.parent_path() / fmt::format(".ingot-{:08x}", std::random_device()());
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file < 0) fail_to("write", path);
  if (!write_all(file, bytes) || ::rename(partial.c_str(), target.c_str()) != 0) {
    const int code = errno;
    ::unlink(partial.c_str());
    fail_to("write", path, code);
  }
}

}  // namespace ingot
