// Page-aligned memory from `mmap`: an owning mapping, and a scratch buffer that grows.
#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>

namespace ingot::runtime {

inline constexpr std::size_t page_bytes = 4096;
inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
/// glibc maps a block of this size anew each time, and faulting in small pages costs more than filling them.
inline constexpr std::size_t never_reused_bytes = std::size_t{32} << 20;

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Rounds a size up to three significant bits, so that there are few classes and at most a quarter is wasted.
constexpr std::size_t size_class(std::size_t size) {
  return size < 4 ? size : round_up(size, std::bit_floor(size) / 4);
}

/// Asks for transparent huge pages for the whole pages within `memory`. This is only a hint.
void prefer_huge_pages(std::span<std::byte> memory);

/// An owned range of pages from `mmap`. The pages keep their address when the Mapping is moved.
class Mapping {
 public:
  Mapping() = default;

  /// Maps `head + body` zeroed bytes, where `head` is a whole number of pages. A large body is aligned to a
  /// huge page and asks for transparent huge pages. Throws MemoryError.
  static Mapping anonymous(std::size_t head, std::size_t body);

  /// Maps the start of an open file, read-only. On failure it returns nothing, and `errno` has the cause.
  static std::optional<Mapping> of_file(int descriptor, std::size_t length);

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  struct Unmap {
    std::size_t length;
    void operator()(void* pages) const;
  };

  Mapping(void* pages, std::size_t length, std::span<std::byte> bytes)
      : pages_(pages, Unmap{length}), bytes_(bytes) {}

  std::unique_ptr<void, Unmap> pages_{nullptr, Unmap{0}};
  std::span<std::byte> bytes_;
};

/// Memory that is kept from one call to the next, and grows to the largest size asked of it.
class Scratch {
 public:
  /// Returns at least `bytes` bytes, page-aligned and never null. Earlier contents may be lost.
  std::byte* reserve(std::size_t bytes) {
    if (bytes > capacity().size() || capacity().empty()) grow(bytes);
    return capacity().data();
  }

  std::span<std::byte> capacity() const { return mapping_.bytes(); }

 private:
  void grow(std::size_t bytes);

  Mapping mapping_;
};

}  // namespace ingot::runtime
