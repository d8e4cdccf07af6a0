#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Sets the fields that concern quantization, from an `ingot._quantization.Settings`. The options hold Python
/// objects, so they must go while the GIL is held.
void set_quantization(Options& options, nb::handle settings);

void bind_quantization(nb::module_& module);

}  // namespace ingot::python
