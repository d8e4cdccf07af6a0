#include "runtime/device.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/cuda/device.hpp"
#include "runtime/errors.hpp"
#include "runtime/opencl/device.hpp"

namespace ingot::runtime {
namespace {

struct Interface {
  std::string_view name;
  std::vector<DeviceDescription> (*list)();
  void (*check)(std::string_view name, const DeviceCode&);
  std::unique_ptr<Device> (*open)(std::string_view name, const DeviceCode&);
};

constexpr std::array interfaces{
    Interface{"cuda", cuda::list_devices, cuda::check_device, cuda::open_device},
    Interface{"opencl", opencl::list_devices, opencl::check_device, opencl::open_device}};

const Interface& interface_for(std::string_view name, const DeviceCode& code) {
  const auto* found =
      std::ranges::find(interfaces, code.target.substr(0, code.target.find(':')), &Interface::name);
  if (found == interfaces.end())
    throw LoadError(concat(name, " is for a kind of device that this version of Ingot does not know"));
  return *found;
}

}  // namespace

DeviceMemory::~DeviceMemory() {
  if (address_ != 0) device_->release(address_);
}

Address DeviceMemory::reserve(std::size_t bytes) {
  if (address_ != 0 && bytes <= bytes_) return address_;
  // First, so that the old and the new never have to fit together.
  if (address_ != 0) device_->release(std::exchange(address_, 0));
  bytes_ = std::max<std::size_t>(bytes, 1);
  return address_ = device_->allocate(bytes_);
}

std::vector<DeviceDescription> list_devices(std::string_view interface) {
  std::vector<DeviceDescription> devices;
  for (const Interface& each : interfaces) {
    if (interface.empty() || interface == each.name)
      std::ranges::move(each.list(), std::back_inserter(devices));
  }
  return devices;
}

void check_device(std::string_view name, const DeviceCode& code) {
  if (!code.target.empty()) interface_for(name, code).check(name, code);
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code) {
  check_device(name, code);
  return code.target.empty() ? nullptr : interface_for(name, code).open(name, code);
}

}  // namespace ingot::runtime
