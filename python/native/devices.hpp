// Converts between the classes of ingot/device.hpp and those of python/ingot/_devices.py.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

Device to_device(nb::handle device);
nb::object from_status(const DeviceStatus& status);

}  // namespace ingot::python
