#include "runtime/devices/plugin_device.hpp"

#include <algorithm>
#include <exception>

#include "runtime/c/c_boundary.hpp"
#include "runtime/devices/plugin.hpp"

namespace ingot::runtime {
namespace {

/// The callbacks for one call into a driver. Exceptions must not unwind through the driver, so the first is
/// stored, and `finish` rethrows it.
class DriverCall : public ingot_driver_call {
 public:
  explicit DriverCall(std::string_view target)
      : ingot_driver_call{sizeof(ingot_driver_call)}, target_(target) {
    fail = [](ingot_driver_call* call, const char* message) {
      guarded(call, [&](DriverCall& self) { self.message_ = message; });
    };
    output = [](ingot_driver_call* call, std::size_t index, std::size_t rank, const std::int64_t* shape,
                std::size_t bytes) {
      void* memory = nullptr;
      guarded(call, [&](DriverCall& self) { memory = self.allocate(index, {shape, rank}, bytes); });
      return memory;
    };
    count = [](ingot_driver_call* call, const char* name, std::int64_t value) {
      guarded(call, [&](DriverCall& self) { self.counters[name] = value; });
    };
  }

  void finish(ingot_status status) const {
    if (error_) std::rethrow_exception(error_);
    if (status == INGOT_OK) return;
    const std::string text = concat(target_, ": ", message_);
    switch (status) {
      case INGOT_ERROR_ARGUMENT: throw ArgumentError(text);
      case INGOT_ERROR_LOAD: throw LoadError(text);
      case INGOT_ERROR_MEMORY: throw MemoryError(text);
      case INGOT_ERROR_DEVICE: throw DeviceError(text);
      default: throw Error(text);
    }
  }

  std::function<void*(std::size_t index, OutputAllocator::Shape shape, std::size_t bytes)> allocate;
  std::map<std::string, std::int64_t> counters;

 private:
  template <class Action>
  static void guarded(ingot_driver_call* call, const Action& action) noexcept {
    auto& self = static_cast<DriverCall&>(*call);
    try {
      action(self);
    } catch (...) {
      if (!self.error_) self.error_ = std::current_exception();
    }
  }

  std::string_view target_;
  std::string message_ = "the driver failed and gave no reason";
  std::exception_ptr error_;
};

}  // namespace

bool is_for_plugin(const Image& image) {
  const std::string_view target = image.contents().device.target;
  return !target.empty() && !is_gpu_target(target);
}

const ingot_driver& driver_for(std::string_view target) {
  void* get = PluginTarget(target).find("driver", "ingot_get_driver");
  const ingot_driver* driver = reinterpret_cast<decltype(&ingot_get_driver)>(get)();
  if (driver == nullptr || driver->size < sizeof(ingot_driver))
    throw LoadError(concat("the driver for ", target, " returned a null or too small ingot_driver"));
  return *driver;
}

class PluginDevice::Part final : public Executable {
 public:
  Part(const PluginDevice& device, Image image, Allowance& allowance)
      : Executable(std::move(image)), device_(device), charge_(&allowance) {
    const std::string_view program = this->image().contents().device.kernels;
    const std::span<const std::byte> weights = this->image().weights();
    charge_.cover(weights.size());
    const std::scoped_lock lock(device_.mutex_);
    DriverCall call(device_.target_);
    call.finish(device_.driver_.load(&call, device_.handle_, program.data(), program.size(), weights.data(),
                                     weights.size(), &handle_));
  }

  ~Part() override {
    const std::scoped_lock lock(device_.mutex_);
    device_.driver_.unload(handle_);
  }

  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& /*settings*/) const override {
    std::vector<std::int64_t> dims(signature().symbols.size());
    bind_dims(signature(), inputs, dims);
    std::vector<ingot_tensor> tensors;
    for (const Input& input : inputs) tensors.push_back(to_c(input));

    std::vector<bool> is_given(signature().outputs.size());
    DriverCall call(device_.target_);
    call.allocate = [&](std::size_t index, OutputAllocator::Shape shape, std::size_t bytes) {
      if (index >= is_given.size() || is_given[index])
        refuse("asked for an output twice, or for one too many");
      is_given[index] = true;
      const Port& port = signature().outputs[index];
      if (!has_shape(port, shape, dims) ||
          size_in_bytes(port.dtype, shape) != static_cast<std::int64_t>(bytes))
        refuse(concat("gave the shape ", describe(shape), " and ", bytes, " bytes to a ",
                      describe(signature(), port)));
      return allocate_output(index, shape, bytes).data;
    };
    const std::scoped_lock lock(device_.mutex_);
    call.finish(device_.driver_.run(&call, handle_, tensors.data(), tensors.size()));
    if (std::ranges::count(is_given, false) > 0) refuse("left an output out");
  }

 private:
  static bool has_shape(const Port& port, std::span<const std::int64_t> shape,
                        std::span<const std::int64_t> dims) {
    return std::ranges::equal(port.dims, shape, [&](const Extent& dim, std::int64_t extent) {
      const auto* symbol = std::get_if<SymbolIndex>(&dim);
      return symbol != nullptr ? dims[symbol->value] == extent : dim == Extent(extent);
    });
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    throw DeviceError(concat("the driver for ", device_.target_, " ", fault));
  }

  const PluginDevice& device_;
  Charge charge_;
  void* handle_ = nullptr;
};

PluginDevice::PluginDevice(std::string_view target, DeviceNumber number)
    : target_(target), driver_(driver_for(target)) {
  DriverCall call(target_);
  call.finish(driver_.open(&call, PluginTarget(target).variant.c_str(), number.value_or(0), &handle_));
}

std::unique_ptr<const Executable> PluginDevice::load(Image image, Allowance& allowance) const {
  return std::make_unique<const Part>(*this, std::move(image), allowance);
}

std::map<std::string, std::int64_t> PluginDevice::counters() const {
  const std::scoped_lock lock(mutex_);
  DriverCall call(target_);
  if (driver_.read_counters != nullptr) driver_.read_counters(&call, handle_);
  call.finish(INGOT_OK);
  return std::move(call.counters);
}

}  // namespace ingot::runtime
