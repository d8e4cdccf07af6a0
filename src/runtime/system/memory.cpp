#include "runtime/system/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "runtime/errors.hpp"

namespace ingot::runtime {

void prefer_huge_pages(std::span<std::byte> memory) {
  void* start = memory.data();
  std::size_t bytes = memory.size();
  if (std::align(page_bytes, page_bytes, start, bytes) != nullptr)
    madvise(start, bytes / page_bytes * page_bytes, MADV_HUGEPAGE);
}

void Mapping::Unmap::operator()(void* pages) const { munmap(pages, length); }

Mapping Mapping::anonymous(std::size_t head, std::size_t body) {
  // A large body has slack before it, to align it, and after it, to complete its last huge page.
  const bool large = body >= huge_page_bytes;
  const std::size_t length = head + body + (large ? 2 * huge_page_bytes : 0);
  void* pages = length < body
                    ? MAP_FAILED
                    : mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw MemoryError(concat("out of memory: cannot allocate ", body, " bytes"));

  auto* start = static_cast<std::byte*>(pages);
  if (large) {
    const auto address = reinterpret_cast<std::uintptr_t>(start + head);
    start += round_up(address, huge_page_bytes) - address;
    prefer_huge_pages({start + head, round_up(body, huge_page_bytes)});
  }
  return {pages, length, {start, head + body}};
}

std::optional<Mapping> Mapping::of_file(int descriptor, std::size_t length) {
  void* pages = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) return std::nullopt;
  if (length >= huge_page_bytes) madvise(pages, length, MADV_HUGEPAGE);
  return Mapping(pages, length, {static_cast<std::byte*>(pages), length});
}

void Scratch::grow(std::size_t bytes) {
  // Growing by at least a quarter spares a run of ever longer inputs from faulting in new pages at each call.
  const std::size_t least = std::max(page_bytes, capacity().size() + capacity().size() / 4);
  mapping_ = {};  // first, so that the old and the new never have to fit together
  mapping_ = Mapping::anonymous(0, std::max(bytes, least));
}

}  // namespace ingot::runtime
