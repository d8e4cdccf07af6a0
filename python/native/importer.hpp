#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Defines `Importer` and `Dim`, which ingot/_builder.py wraps, and `command`.
void bind_importer(nb::module_& module);

}  // namespace ingot::python
