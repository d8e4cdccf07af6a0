#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ingot/place.hpp"

namespace ingot::runtime {

/// A place in a device's memory. Adding bytes to it stays inside its allocation, and 0 is no place.
using Address = std::uint64_t;

/// The memory of one device, which all modules and arrays on that device share. Any number of threads may use
/// it. It has a queue for transfers, which on CUDA is the default stream: there other libraries leave the
/// work that makes the arrays which they hand over. A method that may throw throws Error.
class MemorySpace {
 public:
  explicit MemorySpace(Place place) : place_(place) {}
  virtual ~MemorySpace() = default;

  Place place() const { return place_; }

  /// Throws MemoryError.
  virtual Address allocate(std::size_t bytes) = 0;
  /// Work that a stream has submitted may still use the memory, but not work that it holds back.
  virtual void release(Address memory) noexcept = 0;

  // These join the queue, and their memory must stay until it has been waited for.
  virtual void upload(Address destination, std::span<const std::byte> source) = 0;
  virtual void download(std::span<std::byte> destination, Address source) = 0;
  virtual void copy(Address destination, Address source, std::size_t bytes) = 0;

  virtual void wait_for_queue() = 0;
  /// Waits for whatever other libraries have given the device, on any stream.
  virtual void wait_for_others() = 0;

 private:
  Place place_;
};

}  // namespace ingot::runtime
