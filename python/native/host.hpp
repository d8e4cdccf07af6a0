// The native side of python/ingot/_host.py.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

void bind_host(nb::module_& module);

}  // namespace ingot::python
