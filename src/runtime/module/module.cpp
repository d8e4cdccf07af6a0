#include "runtime/module/module.hpp"

#include <memory>
#include <utility>

#include "runtime/system/cpu_features.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {
namespace {

/// Checks that this machine can run an image, and loads its code. The check comes first because loading a
/// library may run its code.
Library load_code(const Image& image, DeviceNumber number) {
  check_module(image, number);
  return {image.name(), image.contents().code};
}

}  // namespace

void check_module(const Image& image, DeviceNumber number) {
  check_cpu(image.name(), image.contents().cpu, host_cpu());
  check_device(image.name(), image.contents().device, number);
}

struct Module::PooledContext {
  Context context;
  std::atomic<bool> busy = true;
  PooledContext* next = nullptr;
};

Module::Module(Image image, std::optional<std::int64_t> threads)
    : Module(std::move(image), SharedResources{std::make_shared<ThreadPool>(choose_thread_count(threads))}) {}

Module::Module(Image image, SharedResources resources)
    : Executable(std::move(image)),
      resources_(std::move(resources)),
      library_(load_code(this->image(), resources_.number)),
      weights_charge_(resources_.allowance),
      device_(open_device(this->image().name(), this->image().contents().device, resources_.number)) {
  const std::span<const std::byte> weights = this->image().weights();
  weights_charge_.cover(weights.size());
  if (device_ == nullptr) return;
  device_outputs_ = std::make_shared<DevicePool>(device_->memory());
  device_weights_ = std::make_unique<DeviceMemory>(*device_->memory());
  const std::unique_ptr<Stream> stream = device_->open_stream();
  stream->upload(device_weights_->reserve(weights.size()), weights);
  stream->wait();
}

Module::~Module() {
  for (PooledContext* pooled = contexts_.load(); pooled != nullptr;)
    delete std::exchange(pooled, pooled->next);
}

Module::PooledContext& Module::borrow_context() const {
  for (PooledContext* pooled = contexts_.load(); pooled != nullptr; pooled = pooled->next) {
    if (!pooled->busy.load(std::memory_order_relaxed) &&
        !pooled->busy.exchange(true, std::memory_order_acquire)) {
      return *pooled;
    }
  }
  auto* fresh = new PooledContext{.context = Context(*this)};
  while (!contexts_.compare_exchange_weak(fresh->next, fresh)) {
  }
  return *fresh;
}

void Module::run(std::span<const Input> inputs, OutputAllocator allocate_output,
                 const RunSettings& settings) const {
  const auto give_back = [](PooledContext* pooled) { pooled->busy.store(false, std::memory_order_release); };
  const std::unique_ptr<PooledContext, decltype(give_back)> borrowed(&borrow_context(), give_back);
  borrowed->context.run(inputs, allocate_output, settings);
}

}  // namespace ingot::runtime
