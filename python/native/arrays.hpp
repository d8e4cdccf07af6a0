// Converts between Python's arrays and Ingot's. Every function here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "ingot/ingot.hpp"
#include "signals.hpp"

namespace ingot::python {

namespace nb = nanobind;

/// Decodes a model's text, which need not be valid UTF-8.
nb::str to_str(const std::string& text);

/// Throws, naming the input and what the model takes.
[[noreturn]] void refuse(const Port& port, const std::string& complaint);

/// Must be called before the functions below. The module does not call it on import, so that the command
/// starts without NumPy.
void import_numpy();

nb::object to_numpy(DType dtype);
/// Shares the array's memory, which the caller may then write: nothing else must hold it.
nb::object to_numpy(Array array);

/// Views an array on a CUDA device, or anything that NumPy can make an array of, copying only what is not
/// dense, aligned and in this machine's byte order. The view lasts as long as `keeper`.
Array from_python(nb::handle object, const Port& port, nb::object& keeper);

}  // namespace ingot::python
