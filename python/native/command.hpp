#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Defines `command`, which runs the `ingot` command with the parts that are written in Python.
void bind_command(nb::module_& module);

}  // namespace ingot::python
