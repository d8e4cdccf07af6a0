// The CUDA implementation of runtime/devices/device.hpp: lists devices, and loads a module's kernels on one.
#pragma once

#include "runtime/devices/device.hpp"

namespace ingot::runtime::cuda {

// If no device number is given, modules run on the first device, which `CUDA_VISIBLE_DEVICES` chooses.
std::vector<DeviceDescription> list_devices();
void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number);
std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number);
/// Opens the memory of a device, whose transfers use the legacy default stream.
std::shared_ptr<MemorySpace> open_memory(int number);

}  // namespace ingot::runtime::cuda
