#include "runtime/cuda/device.hpp"

#include <array>
#include <charconv>

#include "runtime/cuda/stream.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace {

constexpr std::string_view target_prefix = "cuda:sm_";

/// Returns the compute capability as one number, such as 90 for sm_90.
int architecture_of(int device) {
  int major = 0;
  int minor = 0;
  check(api()->get_attribute(&major, major_capability, device), "describing a device");
  check(api()->get_attribute(&minor, minor_capability, device), "describing a device");
  return (10 * major) + minor;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(std::string_view code, int number)
      : Device(memory_of({Place::Kind::cuda, number})), context_(device_numbered(number)) {
    const Context::Scope scope(context_);
    // The code is copied to get the alignment that the driver's ELF reader needs.
    check(api()->load_module(&module_, std::string(code).c_str()), "loading the kernels");
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    const Context::Scope scope(context_);
    api()->unload_module(module_);
  }

  std::unique_ptr<Stream> open_stream() override {
    const Context::Scope scope(context_);
    return std::make_unique<CudaStream>(ModuleState{*memory(), context_, module_, settings_, choice_cache_});
  }

 private:
  Settings settings_;
  Context context_;
  Handle module_ = nullptr;
  ChoiceCache choice_cache_;
};

}  // namespace

std::vector<DeviceDescription> list_devices() {
  int count = 0;
  if (api() != nullptr) check(api()->count_devices(&count), "counting devices");
  std::vector<DeviceDescription> descriptions;
  for (int number = 0; number < count; ++number) {
    const int device = device_numbered(number);
    std::array<char, 256> name{};
    std::size_t bytes = 0;
    check(api()->get_name(name.data(), name.size() - 1, device), "describing a device");
    check(api()->get_memory(&bytes, device), "describing a device");
    descriptions.push_back(
        {concat(target_prefix, architecture_of(device)), number, name.data(), "gpu", bytes, number == 0});
  }
  return descriptions;
}

void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number) {
  const std::vector<DeviceDescription> devices = list_devices();
  if (devices.empty())
    throw LoadError(concat(name, " is for CUDA, and this machine has no CUDA driver and device"));
  // A cubin runs on devices of the same major version and an equal or later minor version.
  int wanted = 0;
  if (code.target.starts_with(target_prefix))
    std::from_chars(code.target.data() + target_prefix.size(), code.target.data() + code.target.size(),
                    wanted);
  const auto chosen = static_cast<int>(number.value_or(0));
  if (const int present = architecture_of(device_numbered(chosen));
      present / 10 != wanted / 10 || present < wanted) {
    throw LoadError(concat(name, " is for ", code.target, ", and this machine's ", devices[chosen].name,
                           " needs ", devices[chosen].target));
  }
}

std::unique_ptr<Device> open_device(std::string_view /*name*/, const DeviceCode& code, DeviceNumber number) {
  return std::make_unique<CudaDevice>(code.kernels, static_cast<int>(number.value_or(0)));
}

}  // namespace ingot::runtime::cuda
