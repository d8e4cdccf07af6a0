// Converts Python's lists, tuples, None and `ingot.Data` to and from `Data`. These functions need the GIL.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// The arrays in the result are views, which are valid as long as `keepers`.
Data to_data(nb::handle object, const Model& model, const Port& port, std::vector<nb::object>& keepers);
nb::object from_data(const Data& data, const Model& model, const Port& port);

}  // namespace ingot::python
