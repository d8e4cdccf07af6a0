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

/// Notes that another library has the address of this memory, and so may still be using it when the last
/// pointer goes. It does nothing unless the memory is a block.
void mark_as_lent(const std::shared_ptr<const std::byte>& memory);

/// A caching allocator. It keeps freed blocks for reuse, since the driver takes longer to allocate one than a
/// small model takes to run. Blocks may outlive the pool. Any number of threads may use it.
class DevicePool : public std::enable_shared_from_this<DevicePool> {
 public:
  explicit DevicePool(std::shared_ptr<MemorySpace> space) : space_(std::move(space)) {}
  DevicePool(const DevicePool&) = delete;
  DevicePool& operator=(const DevicePool&) = delete;
  ~DevicePool() { release_idle(); }

  /// Throws MemoryError.
  DeviceBlock take(std::size_t bytes);

 private:
  friend struct BlockDeleter;
  /// Sizes and addresses. The lowest address of a size goes first, so a loop of runs sees the same few.
  using Blocks = std::set<std::pair<std::size_t, Address>>;

  Address reuse(std::size_t bytes);
  Address allocate(std::size_t bytes);
  void keep(std::size_t bytes, Address address, bool was_lent);
  void release_idle();

  std::shared_ptr<MemorySpace> space_;
  std::mutex mutex_;
  Blocks idle_;
  /// Freed blocks that were lent to other libraries, whose streams may still be using them.
  Blocks returned_;
};

}  // namespace ingot::runtime
