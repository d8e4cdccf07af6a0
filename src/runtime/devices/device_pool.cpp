#include "runtime/devices/device_pool.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "runtime/errors.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime {

/// Returns a block to its pool, or to the driver if there is no pool any more.
struct BlockDeleter {
  std::shared_ptr<MemorySpace> space;
  std::weak_ptr<DevicePool> pool;
  std::size_t bytes;
  bool is_exported = false;

  void operator()(std::byte* memory) const {
    const auto address = std::bit_cast<Address>(memory);
    if (const auto owner = pool.lock()) return owner->recycle(bytes, address, is_exported);
    space->release(address);
  }
};

DeviceBlock allocate_block(std::shared_ptr<MemorySpace> space, std::size_t bytes) {
  const Address address = space->allocate(std::max<std::size_t>(bytes, 1));
  return {std::bit_cast<std::byte*>(address), BlockDeleter{std::move(space), {}, bytes}};
}

void mark_as_exported(const std::shared_ptr<const std::byte>& memory) {
  if (auto* deleter = std::get_deleter<BlockDeleter>(memory))
    std::atomic_ref(deleter->is_exported).store(true);
}

DeviceBlock DevicePool::take(std::size_t bytes) {
  // Size classes let outputs whose shapes vary share blocks.
  const std::size_t size = size_class(std::max<std::size_t>(bytes, 512));
  const Address reused = reuse(size);
  return {std::bit_cast<std::byte*>(reused != 0 ? reused : allocate_from_driver(size)),
          BlockDeleter{space_, weak_from_this(), size}};
}

/// Returns an idle block of exactly this size, or 0 if there is none.
Address DevicePool::reuse(std::size_t bytes) {
  std::unique_lock lock(mutex_);
  if (!awaiting_sync_.empty()) {
    // DLPack does not say on which streams an array was used, nor whether they still exist, so this waits for
    // all of them. The lock is released meanwhile, since their work may need it to free a block.
    Blocks awaited = std::exchange(awaiting_sync_, {});
    lock.unlock();
    space_->wait_for_others();
    lock.lock();
    idle_.merge(awaited);
  }
  const auto found = idle_.lower_bound({bytes, 0});
  return found != idle_.end() && found->first == bytes ? idle_.extract(found).value().second : 0;
}

Address DevicePool::allocate_from_driver(std::size_t bytes) {
  try {
    return space_->allocate(bytes);
  } catch (const MemoryError&) {
    release_idle();
    return space_->allocate(bytes);
  }
}

void DevicePool::recycle(std::size_t bytes, Address address, bool was_exported) {
  const std::scoped_lock lock(mutex_);
  (was_exported ? awaiting_sync_ : idle_).emplace(bytes, address);
}

void DevicePool::release_idle() {
  std::unique_lock lock(mutex_);
  Blocks blocks = std::exchange(idle_, {});
  blocks.merge(awaiting_sync_);
  lock.unlock();
  for (const auto& [bytes, address] : blocks) space_->release(address);
}

}  // namespace ingot::runtime
