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

/// What a module shares with the others on its device.
struct Seat {
  std::shared_ptr<ThreadPool> pool;
  DeviceNumber number{};
  /// If this is not null, it pays for the weights and the workspaces, and must outlive the module.
  Allowance* allowance = nullptr;
};

/// Native code for one CPU or GPU.
class Module final : public Executable {
 public:
  /// Throws LoadError if this machine cannot run the image. `threads` is as for `choose_thread_count`.
  explicit Module(Image image, std::optional<std::int64_t> threads = std::nullopt);
  Module(Image image, Seat seat);
  ~Module() override;

  /// Runs on an idle context, or a new one if all are in use.
  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& settings = {}) const override;

  ThreadPool& pool() const { return *seat_.pool; }
  std::int64_t threads() const override { return seat_.pool->workers(); }
  /// On a GPU, one run's transfers hide behind another's kernels.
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

  Seat seat_;
  Library library_;
  Charge weights_charge_;
  /// These are null unless the kernels run on a device.
  std::unique_ptr<Device> device_;
  std::unique_ptr<DeviceMemory> device_weights_;
  std::shared_ptr<DevicePool> device_outputs_;

  /// A list that only grows. It has no lock, which a fork could leave held.
  mutable std::atomic<PooledContext*> contexts_ = nullptr;
};

}  // namespace ingot::runtime
