// Reference-counted blocks of device memory, and a caching allocator for them.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "runtime/devices/memory_space.hpp"

namespace ingot::runtime {

/// Reference-counted device memory. The host must not dereference the pointer.
using DeviceBlock = std::shared_ptr<std::byte>;

/// Allocates a block outside any pool, which is freed through the driver.
DeviceBlock allocate_block(std::shared_ptr<MemorySpace> space, std::size_t bytes);

/// Marks a block as exported, as through DLPack: another library has its address, and may still be using it
/// when the last reference is dropped. Does nothing unless `memory` is a `DeviceBlock`.
void mark_as_exported(const std::shared_ptr<const std::byte>& memory);

/// A caching allocator. It keeps freed blocks for reuse, since the driver takes longer to allocate one than a
/// small model takes to run. Blocks may outlive the pool. Any number of threads may use it.
class DevicePool : public std::enable_shared_from_this<DevicePool> {
 public:
  explicit DevicePool(std::shared_ptr<MemorySpace> space) : space_(std::move(space)) {}
  DevicePool(const DevicePool&) = delete;
  DevicePool& operator=(const DevicePool&) = delete;
  ~DevicePool() { release_idle(); }

  /// Allocates at least `bytes` bytes, reusing an idle block if one has that size class. Throws MemoryError.
  DeviceBlock take(std::size_t bytes);

 private:
  friend struct BlockDeleter;
  /// Pairs of size and address. Of the blocks of one size, the lowest address is reused first, so repeated
  /// runs get the same addresses and their CUDA graphs need less patching.
  using Blocks = std::set<std::pair<std::size_t, Address>>;

  Address reuse(std::size_t bytes);
  /// Allocates a new block. If the device is full, frees the cached blocks and tries once more.
  Address allocate_from_driver(std::size_t bytes);
  void recycle(std::size_t bytes, Address address, bool was_exported);
  void release_idle();

  std::shared_ptr<MemorySpace> space_;
  std::mutex mutex_;
  Blocks idle_;
  /// Freed blocks that were exported to other libraries, whose streams may still be using them. They move to
  /// `idle_` after the next device synchronization.
  Blocks awaiting_sync_;
};

}  // namespace ingot::runtime
