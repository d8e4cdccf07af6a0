#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Defines what Python's importers need: the builder, the lowerings and `fingerprint`.
void bind_importer(nb::module_& module);

}  // namespace ingot::python
