// The OpenCL implementation of runtime/devices/device.hpp: lists devices, builds a module's kernels from
// source, and launches them on an in-order command queue for each stream.
#pragma once

#include "runtime/devices/device.hpp"

namespace ingot::runtime::opencl {

// If no device number is given, modules run on the device whose number is in `INGOT_OPENCL_DEVICE`, or else
// on the first GPU, or else on the first device.
std::vector<DeviceDescription> list_devices();
void check_device(std::string_view name, const DeviceCode& code, DeviceNumber number);
std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number);

}  // namespace ingot::runtime::opencl
