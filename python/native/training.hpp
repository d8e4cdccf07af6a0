// The native side of python/ingot/_training.py.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Binds `Trainer`, and gives `Program` the methods that concern its weights.
void bind_training(nb::module_& module, nb::class_<Program>& program);

}  // namespace ingot::python
