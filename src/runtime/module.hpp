#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/context.hpp"
#include "runtime/device_pool.hpp"
#include "runtime/image.hpp"
#include "runtime/library.hpp"
#include "runtime/signature.hpp"
#include "runtime/thread_pool.hpp"

namespace ingot::runtime {

/// Throws LoadError if this machine lacks the processor or the device that an image needs.
void check_runnable(const Image& image);

/// A model that is ready to run, from any number of threads at once.
class Module {
 public:
  /// Throws LoadError if this machine cannot run the image. `threads` is as for `choose_thread_count`.
  explicit Module(Image image, std::optional<std::int64_t> threads = std::nullopt);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  const Image& image() const { return image_; }
  const Signature& signature() const { return image_.contents().signature; }
  std::int64_t threads() const { return pool_.workers(); }
  /// Where the kernels run.
  Place place() const { return device_ ? device_->memory()->place() : Place{}; }
  /// Memory for an output that stays on the device. It may outlive the module.
  DeviceBlock allocate_on_device(std::size_t bytes) const { return device_outputs_->take(bytes); }

  /// Runs on an idle context, or a new one if all are in use. `inputs` are in signature order. Throws Error.
  void run(std::span<const Input> inputs, OutputAllocator allocate_output, Courier* courier = nullptr) const;

 private:
  friend class Context;
  struct PooledContext;

  PooledContext& borrow_context() const;

  Image image_;
  Library library_;
  mutable ThreadPool pool_;
  /// These are null unless the kernels run on a device.
  std::unique_ptr<Device> device_;
  std::unique_ptr<DeviceMemory> device_weights_;
  std::shared_ptr<DevicePool> device_outputs_;

  /// A list that only grows. It has no lock, which a fork could leave held.
  mutable std::atomic<PooledContext*> contexts_ = nullptr;
};

}  // namespace ingot::runtime
