#pragma once

#include "arrays.hpp"

namespace ingot::python {

void bind_images(nb::module_& module);

}  // namespace ingot::python
