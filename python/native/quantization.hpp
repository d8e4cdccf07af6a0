// The native side of python/ingot/_quantization.py and _schemes.py.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Converts an `ingot.Scheme`.
Scheme to_scheme(nb::handle object);
/// Converts the argument `calibration`. The result may hold a Python iterator, so its last copy must be
/// destroyed while the GIL is held.
Calibration to_calibration(nb::handle given);

void bind_quantization(nb::module_& module);

}  // namespace ingot::python
