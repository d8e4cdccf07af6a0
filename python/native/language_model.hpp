#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Defines the classes of ingot/language_model.hpp, which python/ingot/_language/model.py wraps.
void bind_language_model(nb::module_& module);

}  // namespace ingot::python
