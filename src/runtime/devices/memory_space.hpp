// The interface to one GPU's memory: allocation, and transfers that belong to no module's stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ingot/place.hpp"

namespace ingot::runtime {

/// An address in device memory. Byte offsets may be added within an allocation, and 0 is null.
using Address = std::uint64_t;

/// The memory of one device, which all modules and arrays on that device share. Any number of threads may use
/// it. It has a queue for transfers. On CUDA that is the default stream, where other libraries queue the work
/// that produces the arrays they pass to Ingot. Methods throw Error.
class MemorySpace {
 public:
  explicit MemorySpace(Place place) : place_(place) {}
  virtual ~MemorySpace() = default;

  Place place() const { return place_; }

  /// Throws MemoryError.
  virtual Address allocate(std::size_t bytes) = 0;
  /// Frees memory. Work that a stream has submitted may still be using it, but deferred work must not.
  virtual void release(Address memory) noexcept = 0;

  // These are asynchronous. Their memory must stay valid until `wait_for_queue` returns.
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
