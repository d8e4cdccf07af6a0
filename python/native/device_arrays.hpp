// Arrays on a CUDA device, to and from other libraries. Every function here needs the GIL.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Defines `DeviceArray`, which holds an Array.
void bind_device_array(nb::module_& module);

/// Returns a NumPy array or a `DeviceArray`, according to the array's place.
nb::object to_python(Array array);

/// Whether an object that has `__dlpack__` is on a CUDA device.
bool is_on_cuda(nb::handle object);

/// Views such an object, one on the host, or the capsule of either, copying only what is not dense. The view
/// lasts as long as `keeper`.
Array from_dlpack(nb::handle object, const Port& port, nb::object& keeper);

}  // namespace ingot::python
