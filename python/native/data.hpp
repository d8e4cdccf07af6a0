// Between Python's lists, tuples, None and `ingot.Data`, and values of data types. These need the GIL.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

/// Its arrays are views, which last as long as `keepers`.
Data to_data(nb::handle object, const Model& model, const Port& port, std::vector<nb::object>& keepers);
nb::object from_data(const Data& data, const Model& model, const Port& port);

}  // namespace ingot::python
