// A model that is loaded for one CPU or GPU: its code, its weights, and a pool of contexts for concurrent
// runs.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/devices/device_pool.hpp"
#include "runtime/module/context.hpp"
#include "runtime/module/image.hpp"
#include "runtime/module/library.hpp"
#include "runtime/signature.hpp"
#include "runtime/system/thread_pool.hpp"

namespace ingot::runtime {

/// Throws LoadError if this machine lacks the processor or the GPU that a module needs.
void check_module(const Image& image, DeviceNumber number = {});

/// The resources that a module shares with the others on its device.
struct SharedResources {
  std::shared_ptr<ThreadPool> pool;
  DeviceNumber number{};
  /// The memory budget that is charged for the weights and the workspaces, or null. It must outlive the
  /// module.
  Allowance* allowance = nullptr;
};

/// Native code for one CPU or GPU.
class Module final : public Executable {
 public:
  /// Throws LoadError if this machine cannot run the image. `threads` is passed to `choose_thread_count`.
  explicit Module(Image image, std::optional<std::int64_t> threads = std::nullopt);
  Module(Image image, SharedResources resources);
  ~Module() override;

  /// Runs on an idle context, or a new one if all are in use.
  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& settings = {}) const override;

  const SharedResources& resources() const { return resources_; }
  ThreadPool& pool() const { return *resources_.pool; }
  std::int64_t threads() const override { return resources_.pool->workers(); }
  /// A GPU takes two runs, so that one's transfers overlap the other's kernels.
  std::int64_t concurrency() const override { return device_ ? 2 : threads(); }
  Place place() const override { return device_ ? device_->memory()->place() : Place{}; }
  DeviceBlock allocate_on_device(std::size_t bytes) const override {
    return device_ ? device_outputs_->take(bytes) : nullptr;
  }
  std::unique_ptr<Stream> open_stream() const override { return device_ ? device_->open_stream() : nullptr; }

 private:
  friend class Context;
  struct PooledContext;

  PooledContext& borrow_context() const;

  SharedResources resources_;
  Library library_;
  Charge weights_charge_;
  /// The next three members are null unless the kernels run on a device.
  std::unique_ptr<Device> device_;
  std::unique_ptr<DeviceMemory> device_weights_;
  std::shared_ptr<DevicePool> device_outputs_;

  /// The pool of contexts, as a list that only grows. It is lock-free, because a fork could leave a lock
  /// held.
  mutable std::atomic<PooledContext*> contexts_ = nullptr;
};

}  // namespace ingot::runtime
