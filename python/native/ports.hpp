// Converts between Python's dicts of arrays and a model's `NamedArrays`. Every function here needs the GIL.
#pragma once

#include "arrays.hpp"

namespace ingot::python {

nb::dict as_dict(nb::handle inputs);
std::string as_name(nb::handle name);

/// Takes None, or an integer from 0 to 2**64 - 1.
std::optional<std::uint64_t> as_seed(nb::handle seed);

/// Returns the inputs and the variables of a model, which are what a stream or a host takes by name.
std::vector<Port> inputs_with_variables(const Model& model);

/// Returns views that are valid as long as `keepers`. An unknown name is left for the model to refuse.
NamedArrays from_dict(const std::vector<Port>& ports, nb::handle inputs, std::vector<nb::object>& keepers);

/// Returns a dict in the order of `ports`, without those that have no array.
nb::dict to_dict(const std::vector<Port>& ports, const NamedArrays& arrays);

}  // namespace ingot::python
