#include "runtime/module/heap.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "runtime/errors.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime {

Heap::Lines Heap::allocate_lines(std::size_t lines) {
  Lines memory(static_cast<std::byte*>(std::aligned_alloc(line_bytes, (lines + 1) * line_bytes)));
  if (!memory) throw MemoryError(concat("out of memory: cannot allocate ", lines * line_bytes, " bytes"));
  if (lines * line_bytes >= never_reused_bytes) prefer_huge_pages({memory.get(), lines * line_bytes});
  return memory;
}

void* Heap::bump_allocate(std::size_t lines) {
  if (lines > lines_left_) {
    if (used_chunks_ == chunks_.size()) chunks_.push_back(allocate_lines(chunk_lines));
    ++used_chunks_;
    lines_left_ = chunk_lines;
  }
  // Line 0 of a chunk holds only the first block's header.
  const std::size_t first = 1 + chunk_lines - std::exchange(lines_left_, lines_left_ - lines);
  return chunks_[used_chunks_ - 1].get() + (first * line_bytes);
}

void* Heap::allocate(std::size_t bytes) {
  std::size_t lines = round_up(bytes + sizeof(abi::Header), line_bytes) / line_bytes;
  void* memory = nullptr;
  if (lines > max_small_lines) {
    Lines block = allocate_lines(lines);
    memory = block.get() + line_bytes;
    large_.emplace(memory, std::move(block));
  } else {
    lines = size_class(lines);
    void*& next = free_lists_[lines];
    memory = next != nullptr ? std::exchange(next, *static_cast<void**>(next)) : bump_allocate(lines);
  }
  header_of(memory) = {.for_host = static_cast<std::int64_t>(lines), .values = 0, .count = 1};
  ++usage_.blocks;
  usage_.bytes += lines * line_bytes;
  usage_.peak_bytes = std::max(usage_.peak_bytes, usage_.bytes);
  return memory;
}

void Heap::free(void* memory) {
  const auto lines = static_cast<std::size_t>(header_of(memory).for_host);
  --usage_.blocks;
  usage_.bytes -= lines * line_bytes;
  if (lines > max_small_lines) {
    large_.erase(memory);
  } else {
    *static_cast<void**>(memory) = std::exchange(free_lists_[lines], memory);
  }
}

void Heap::retain(void* memory) {
  if (memory != nullptr) ++header_of(memory).count;
}

void Heap::release(void* memory) {
  // Dead blocks form a worklist that is linked through their `count` fields.
  void* dead = nullptr;
  const auto drop = [&](void* block) {
    if (block != nullptr && --header_of(block).count == 0)
      header_of(block).count = std::bit_cast<std::int64_t>(std::exchange(dead, block));
  };
  drop(memory);
  while (dead != nullptr) {
    void* const block = std::exchange(dead, std::bit_cast<void*>(header_of(dead).count));
    for (const abi::Value& value : std::span(static_cast<abi::Value*>(block), header_of(block).values))
      drop(value.owner);
    free(block);
  }
}

Heap::Usage Heap::clear() {
  if (usage_.peak_bytes == 0) return {};
  free_lists_ = {};
  chunks_.resize(std::min(chunks_.size(), kept_chunks));
  used_chunks_ = lines_left_ = 0;
  large_.clear();
  return std::exchange(usage_, {});
}

}  // namespace ingot::runtime
