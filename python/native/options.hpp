// Converts Python's keywords to `Options`, by the table of options. python/ingot/_options.py is the other
// side.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Returns `options` with a field replaced for each keyword that is not None. The result may hold a Python
/// iterator of calibration data, so it must be destroyed while the GIL is held.
Options to_options(const nb::dict& keywords, Options options = {});

/// Defines `option_table`, which returns the rows of `ingot._options.Option`.
void bind_options(nb::module_& module);

}  // namespace ingot::python
