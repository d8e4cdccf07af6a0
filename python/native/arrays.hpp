// Between Python's arrays and Ingot's. Every function here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "ingot/ingot.hpp"

namespace ingot::python {

namespace nb = nanobind;

/// Call before the rest. It waits until there is a model, so that the command starts without NumPy.
void import_numpy();

nb::object to_numpy(DType dtype);
/// Shares the array's memory, which the caller may then write: nothing else must hold it.
nb::object to_numpy(Array array);

/// Views anything that NumPy can make an array of, copying only what is not dense, aligned and in this
/// machine's byte order. The view lasts as long as `keeper`.
Array from_python(nb::handle object, const Port& port, nb::object& keeper);

}  // namespace ingot::python
