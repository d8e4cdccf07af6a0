#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/abi.hpp"

namespace ingot::runtime {

/// The counted blocks of one call at a time, each after an `abi::Header`. Small ones are cut from chunks and
/// reused by size. A header ends the cache line before its memory, where the block before it has left room.
class Heap {
 public:
  struct Usage {
    std::size_t blocks = 0;  ///< that are in use
    std::size_t bytes = 0;
    std::size_t peak_bytes = 0;
  };

  /// Throws MemoryError.
  void* allocate(std::size_t bytes);
  // These ignore null.
  static void retain(void* memory);
  /// At the last count, frees the memory and releases the values in it, without recursion.
  void release(void* memory);

  /// Frees everything, and says how it stood.
  Usage clear();

  static abi::Header& header_of(void* memory) { return static_cast<abi::Header*>(memory)[-1]; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  using Lines = std::unique_ptr<std::byte, Free>;

  static constexpr std::size_t line_bytes = abi::alignment;
  static constexpr std::size_t most_small_lines = 512;
  static constexpr std::size_t chunk_lines = 4096;
  /// Between calls.
  static constexpr std::size_t kept_chunks = 16;

  /// With one more before them, for a header.
  static Lines get_lines(std::size_t lines);
  void* cut(std::size_t lines);
  void free(void* memory);

  /// By size in lines. A free block's first word leads to the next.
  std::array<void*, most_small_lines + 1> free_lists_{};
  std::vector<Lines> chunks_;
  std::size_t used_chunks_ = 0;
  std::size_t lines_left_ = 0;
  std::unordered_map<void*, Lines> large_;
  Usage usage_;
};

}  // namespace ingot::runtime
