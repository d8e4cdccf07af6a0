#pragma once

#include "runtime/device.hpp"

namespace ingot::runtime::opencl {

// Modules run on the device whose number is in `INGOT_OPENCL_DEVICE`, or else on the first GPU, or else on
// the first device.
std::vector<DeviceDescription> list_devices();
void check_device(std::string_view name, const DeviceCode& code);
std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code);

}  // namespace ingot::runtime::opencl
