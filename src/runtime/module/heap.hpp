// The reference-counted heap of generated code, for objects and for tensors whose size depends on data.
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

/// Allocates the blocks of one call at a time, in whole cache lines. Small blocks are bump-allocated from
/// chunks, and reused through segregated free lists, one for each size class. Large blocks come from
/// `aligned_alloc`. A block's `abi::Header` is at the end of the preceding cache line, where the previous
/// block has left room for it.
class Heap {
 public:
  struct Usage {
    std::size_t blocks = 0;  ///< the number in use
    std::size_t bytes = 0;
    std::size_t peak_bytes = 0;
  };

  /// Returns a block with a reference count of 1. Throws MemoryError.
  void* allocate(std::size_t bytes);
  // `retain` and `release` ignore null.
  static void retain(void* memory);
  /// Drops a reference. If it was the last, frees the block and releases the values in it, without recursion.
  void release(void* memory);

  /// Frees all blocks, and returns the usage just before that.
  Usage clear();

  static abi::Header& header_of(void* memory) { return static_cast<abi::Header*>(memory)[-1]; }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  using Lines = std::unique_ptr<std::byte, Free>;

  static constexpr std::size_t line_bytes = abi::alignment;
  static constexpr std::size_t max_small_lines = 512;
  static constexpr std::size_t chunk_lines = 4096;
  /// The number of chunks that are kept between calls.
  static constexpr std::size_t kept_chunks = 16;

  /// Allocates `lines` cache lines, and one more before them for a header.
  static Lines allocate_lines(std::size_t lines);
  void* bump_allocate(std::size_t lines);
  void free(void* memory);

  /// The free lists, indexed by size in cache lines. A free block's first word points to the next.
  std::array<void*, max_small_lines + 1> free_lists_{};
  std::vector<Lines> chunks_;
  std::size_t used_chunks_ = 0;
  std::size_t lines_left_ = 0;
  std::unordered_map<void*, Lines> large_;
  Usage usage_;
};

}  // namespace ingot::runtime
